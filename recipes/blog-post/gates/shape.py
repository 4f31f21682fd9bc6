"""Holds a post to the length and the front matter that the kickoff asks for."""

from __future__ import annotations

import json
import math
import os
import re
from pathlib import Path

NUMBER = r"(\d[\d,]*)"
RANGE = re.compile(rf"(?i){NUMBER}\s*(?:-|\u2013|to|and)\s*{NUMBER}[ -]words?\b")
LENGTH = re.compile(
    rf"(?i)((?:\w+\W+){{0,3}}){NUMBER}(\+|ish)?[ -]words?\b((?:[ ,(]+\w+){{0,2}})"
)
AT_MOST = re.compile(
    r"(?i)\b(at most|under|max\w*|up to|not? (more|longer|over)|fewer|less|tops"
    r"|(not|t|never) go over|exceed\w*|within)\b"
)
AT_LEAST = re.compile(
    r"(?i)\b(at least|over|min\w*|more than|or more|no (fewer|less))\b"
)
KEYS = re.compile(r"(?i)front[ -]?matter\b:?\s*(.*?)(?:\.(?:\s|$)|\n\n|$)", re.DOTALL)
USUAL_KEYS = (
    r"\b(title|date|authors?|tags|description|summary|slug|categories|layout)\b"
)
FRONT_MATTER = re.compile(r"\A(---|\+\+\+)\n(.*?)\n\1\n", re.DOTALL)
# How far "about 800 words" stretches.
TOLERANCE = 0.2


def bounds(kickoff: str) -> tuple[float, float] | None:
    if found := RANGE.search(kickoff):
        return int(found[1].replace(",", "")), int(found[2].replace(",", ""))
    lengths = list(LENGTH.finditer(kickoff))
    limits = [it for it in lengths if AT_MOST.search(it[0]) or AT_LEAST.search(it[0])]
    if not (found := next(iter(limits or lengths), None)):
        return None
    words, around = int(found[2].replace(",", "")), f"{found[1]} {found[4]}"
    if AT_MOST.search(around) and not re.search(r"(?i)\bno (fewer|less)", around):
        return 1, words
    if AT_LEAST.search(around) or found[3] == "+":
        return words, math.inf
    return words * (1 - TOLERANCE), words * (1 + TOLERANCE)


def wanted_keys(kickoff: str) -> set[str] | None:
    found = KEYS.search(kickoff)
    if not found or re.search(r"(?i)\b(no|without) front", kickoff):
        return None
    named = re.findall(r"`([\w-]+):?`", found[1])
    return {
        key.lower() for key in named + re.findall(USUAL_KEYS, found[1], re.IGNORECASE)
    }


def count_words(post: str) -> int:
    not_prose = r"(?ms)^(```|~~~).*?^\1|<!--.*?-->|^\[\^[^\]]+\]:[^\n]*|\[\^[^\]]+\]|\]\([^)]*\)"
    prose = re.sub(not_prose, " ", FRONT_MATTER.sub("", post))
    return sum(any(map(str.isalnum, word)) for word in prose.split())


def main() -> dict[str, object]:
    kickoff = Path(os.environ["MINI_ORK_KICKOFF_PATH"]).read_text()
    changes = Path(os.environ["MINI_ORK_CHANGES_PATH"]).read_text().splitlines()
    pages = [it for it in changes if it.endswith((".md", ".mdx")) and it[0] != "D"]
    new = [it for it in pages if it[0] == "A"]
    if len(new or pages) != 1:
        return {"pass": False, "findings": ["write the post as one Markdown file"]}
    path = (new or pages)[0][2:]
    post = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    words, length, keys = count_words(post), bounds(kickoff), wanted_keys(kickoff)

    faults = []
    if length and not length[0] <= words <= length[1]:
        asked = f"{length[0]:.0f} to {length[1]:.0f}".replace(" to inf", " or more")
        faults.append(f"it has {words} words, and the kickoff asks for {asked}")
    front = FRONT_MATTER.match(post)
    if keys is not None and not front:
        faults.append("it has no front matter")
    elif keys and front:
        filled = re.findall(r"(?m)^([\w-]+) *[:=](?: *\S|\n\s+\S|\n- )", front[2])
        lacking = sorted(keys - {key.lower() for key in filled})
        faults += [f"its front matter has no `{key}`" for key in lacking]
    if faults:
        findings = [{"file": path, "line": 1, "issue": fault} for fault in faults]
        return {"pass": False, "findings": findings}
    return {
        "summary": f"{words} words, {'as asked' if length else 'with no length asked for'}"
    }


if __name__ == "__main__":
    print(json.dumps(main()))
