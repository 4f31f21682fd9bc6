"""Makes unittest's text runner report each test, carry on past failures, and run a selection."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Iterator
from typing import Any
from unittest.runner import TextTestRunner
from unittest.suite import TestSuite

from mini_ork_report import Report, claim

# Each method of a result, with the event that it stands for.
EVENTS = {
    "startTest": "started",
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def identify(report: Report, test: Any) -> tuple[str, str]:
    test = getattr(test, "test_case", test)  # A subtest counts as its parent.
    kind = type(test)
    if kind.__module__ == "doctest":
        return report.group(test._dt_test.filename or ""), test.id()
    if kind.__module__.startswith(
        "unittest."
    ):  # Stands for a module or class that did not load.
        return test.id().replace("unittest.loader._FailedTest.", ""), ""
    file = (
        getattr(sys.modules.get(kind.__module__), "__file__", None) or kind.__module__
    )
    return report.group(file), f"{kind.__name__}::{test.id().rpartition('.')[2]}"


def flatten(suite: Any) -> Iterator[Any]:
    if isinstance(suite, TestSuite):
        for test in suite:
            yield from flatten(test)
    else:
        yield suite


def listen(report: Report, result: Any, method: str) -> None:
    original = getattr(result, method)

    def record(test: Any, *details: Any) -> Any:
        error = details[-1] if details and isinstance(details[-1], tuple) else None
        if error or method != "addSubTest":
            detail = "".join(traceback.format_exception(*error)) if error else ""
            report.emit(EVENTS[method], *identify(report, test), detail)
        return original(test, *details)

    setattr(result, method, record)


def run(self: Any, test: Any) -> Any:
    report = claim("unittest")
    if report is None:
        return original_run(self, test)
    make_result = self._makeResult

    def make_reporting_result() -> Any:
        result = make_result()
        for method in EVENTS:
            listen(report, result, method)
        return result

    self._makeResult = make_reporting_result
    self.failfast = False
    if report.selection is not None:
        cases = ((case, *identify(report, case)) for case in flatten(test))
        test = TestSuite(
            case for case, group, name in cases if not name or report.wants(group, name)
        )
    return original_run(self, test)


original_run = TextTestRunner.run
TextTestRunner.run = run  # type: ignore[method-assign]
