"""The pytest plugin: reports each test, carries on past failures, and runs a selection."""

from __future__ import annotations

import os
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from mini_ork_report import Report, claim


class Reporter:
    def __init__(self, report: Report, rootdir: str) -> None:
        self.report = report
        self.rootdir = rootdir

    def identify(self, nodeid: str) -> tuple[str, str]:
        file, _, name = nodeid.partition("::")
        return self.report.group(os.path.normpath(f"{self.rootdir}/{file}")), name

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Iterator[None]:
        """A file may run its own suite on import, and exit if that fails. None of it is selected."""
        selection = self.report.selection
        if selection is None or any("" in names for names in selection.values()):
            yield
            return
        runner: Any = unittest.TextTestRunner
        run = runner.run
        runner.run = lambda self, _: run(self, unittest.TestSuite())
        yield
        runner.run = run

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [
            item for item in items if self.report.wants(*self.identify(item.nodeid))
        ]

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.report.emit(
                "failed", self.identify(report.nodeid)[0], "", report.longreprtext
            )

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.report.emit("started", *self.identify(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        test = self.identify(report.nodeid)
        if report.failed or report.outcome == "rerun":
            self.report.emit("failed", *test, report.longreprtext)
        elif report.skipped:
            self.report.emit("skipped", *test)
        # A subtest's report has a context, and does not say that the whole test got to its end.
        elif report.when == "call" and not hasattr(report, "context"):
            self.report.emit("passed", *test)


class FileFilter:
    def __init__(self, report: Report) -> None:
        self.report = report

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        is_wanted = self.report.wants_anything_in(str(collection_path))
        return None if is_wanted or collection_path.name == "__init__.py" else True


def withdraw() -> None:
    """A pytest that a test starts may have another import path, and must not look for us."""
    plugins = os.environ.pop("PYTEST_PLUGINS", "").split(",")
    others = ",".join(name for name in plugins if name != __name__)
    if others:
        os.environ["PYTEST_PLUGINS"] = others


withdraw()
unclaimed = [report for report in [claim("pytest")] if report]


def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> None:
    is_selecting = any(report.selection is not None for report in unclaimed)
    if is_selecting and early_config.pluginmanager.hasplugin("xdist"):
        args.append("-n0")


def pytest_configure(config: Any) -> None:
    if not unclaimed:
        return
    report = unclaimed.pop()
    config.option.maxfail = 0
    config.option.continue_on_collection_errors = True
    config.pluginmanager.register(
        Reporter(report, str(getattr(config, "rootpath", os.getcwd())))
    )
    if hasattr(
        pytest, "version_tuple"
    ):  # Version 7 added both this and the hook's argument.
        config.pluginmanager.register(FileFilter(report))
