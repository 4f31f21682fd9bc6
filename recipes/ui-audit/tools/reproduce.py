"""Reproduces each finding of an audit in a browser, at its selector."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from browser import DEFAULT_WIDTH, PageError, browser

FIELD = re.compile(
    r"(?im)^\s*[-*] \**(page|rule|selector|screenshot|width)\**:\** *(.+?)\s*$"
)
REQUIRED = ["page", "rule", "selector", "screenshot"]
PNG = b"\x89PNG\r\n\x1a\n"
NOT_FOUND = 127


class Finding(NamedTuple):
    file: Path
    line: int
    fields: dict[str, str]

    def fault(self, issue: str) -> dict[str, object]:
        return {"file": str(self.file), "line": self.line, "issue": issue}

    def place(self) -> tuple[str, int]:
        width = self.fields.get("width", "")
        return self.fields["page"], int(width) if width.isdigit() else DEFAULT_WIDTH

    def lack(self) -> str | None:
        for name in (name for name in REQUIRED if name not in self.fields):
            return f"the finding has no {name}"
        link = re.search(r"\]\(([^)\s]+)", self.fields["screenshot"])
        image = self.file.parent / (link[1] if link else self.fields["screenshot"])
        is_png = image.is_file() and image.read_bytes().startswith(PNG)
        return None if is_png else f"its screenshot, {image}, is no PNG file"


def findings_in(file: Path) -> Iterator[Finding]:
    """One for each `###` heading, and for any other that has a finding's fields."""
    text = file.read_text(errors="replace") if file.is_file() else ""
    audited = re.split(r"(?im)^#+ not reproduced", text)[0]
    for section in re.finditer(r"(?ms)^(#+) .*?(?=^#+ |\Z)", audited):
        fields = {
            name.lower(): value.strip("`") for name, value in FIELD.findall(section[0])
        }
        if fields or section[1] == "###":
            yield Finding(file, text.count("\n", 0, section.start()) + 1, fields)


def irreproducible(findings: list[Finding]) -> Iterator[dict[str, object]]:
    with browser() as tab:
        opened = None
        for finding in sorted(findings, key=Finding.place):
            rule, selector = finding.fields["rule"], finding.fields["selector"]
            try:
                if opened != finding.place():
                    opened = None
                    tab.open(*finding.place())
                    opened = finding.place()
                why = tab.why_not(rule, selector)
            except PageError as error:
                why = str(error)
            if why:
                page = finding.fields["page"]
                yield finding.fault(
                    f"`{rule}` at `{selector}` in {page} does not reproduce: {why}"
                )


def main() -> tuple[int, dict[str, object]]:
    changes = Path(os.environ["MINI_ORK_CHANGES_PATH"]).read_text().splitlines()
    reports = [Path(it[2:]) for it in changes if it.endswith(".md")]
    findings = [finding for report in reports for finding in findings_in(report)]
    if not findings:
        return 1, {"findings": ["there is no report with a finding in it"]}
    faults = [finding.fault(lack) for finding in findings if (lack := finding.lack())]
    try:
        faults = faults or list(irreproducible(findings))
    except OSError as error:
        step = (
            "See that `chromium --headless` starts on this machine, and resume the run."
        )
        return NOT_FOUND, {"summary": str(error), "next_step": step}
    if faults:
        return 1, {"findings": faults}
    return 0, {
        "summary": f"Chromium and axe-core reproduce each of its findings ({len(findings)}). Not checked: "
        "that it is complete, what its screenshots show, and its advice"
    }


if __name__ == "__main__":
    code, answer = main()
    print(json.dumps(answer))
    sys.exit(code)
