"""Lists what axe-core finds in a page, as JSON lines, with a screenshot of each finding."""

from __future__ import annotations

import argparse
import json
import re
import sys
from pathlib import Path

from browser import DEFAULT_WIDTH, PageError, browser, find_axe, find_chromium

MAX_SCREENSHOTS = 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", nargs="?", default="index.html")
    parser.add_argument("--width", type=int, default=DEFAULT_WIDTH)
    parser.add_argument("--screenshots", type=Path, metavar="DIR")
    parser.add_argument(
        "--has", choices=["chromium", "axe"], help="only look for this tool"
    )
    args = parser.parse_args()
    if args.has:
        sys.exit(not (find_axe() if args.has == "axe" else find_chromium()))

    name = re.sub(r"\W+", "-", Path(args.page).stem)
    with browser() as tab:
        try:
            tab.open(args.page, args.width)
        except PageError as error:
            sys.exit(f"{args.page}: {error}")
        for number, finding in enumerate(tab.violations(), 1):
            if args.screenshots and number <= MAX_SCREENSHOTS:
                args.screenshots.mkdir(parents=True, exist_ok=True)
                file = args.screenshots / f"{name}-{number}-{finding['rule']}.png"
                file.write_bytes(tab.screenshot(finding["selector"]))
                finding["screenshot"] = str(file)
            print(json.dumps(finding))


if __name__ == "__main__":
    main()
