"""Holds the changed pages to what the kickoff says that they must have, or lose, in quoted words.

Nothing of the kickoff is run. A criterion is read from its section of criteria, or else from a
sentence that can only be a wish, such as "`recieve` should be `receive`".
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

QUOTED = re.compile(r"`([^`\n]+)`|\"([^\"\n]+)\"|“([^”\n]+)”")
SENTENCE = re.compile(rf"(?:{QUOTED.pattern}|[^.;]|[.;](?!\s|$))+")
PAGE = re.compile(r"[\w./-]*(\.(mdx?|markdown|rst|adoc|txt)|README|CHANGELOG)\b")
HEADING = re.compile(r"#+\s.*|\*\*[^*]+\*\*:?|[\w ]{3,30}:")
CRITERIA = re.compile(r"(?i)criteri|definition of done|done when|acceptance|assertion")

# In these, @ stands for a quotation.
OLD_THEN_NEW = re.compile(
    r"(?i)@[^@.]{0,40}?(should (be|read|say)|→|->|=>)\W{0,3}@"
    r"|(replace|change|rename|correct)[^@.]{0,30}@ (with|to|by) @"
)
NEW_THEN_OLD = re.compile(
    r"(?i)(should|must|please|use)[^@.]{0,30}@,? (instead of|rather than|not) @"
)
UNDOCUMENTED = re.compile(
    r"(?i)@[^@.]{0,30}(undocumented|(not|n't|never) (\w+ )?(documented|mentioned))"
    r"|(does not|doesn't|never) (mention|document|explain)s?[^@.]{0,20}@"
)
WISH = re.compile(
    r"(?i)(^|\b(should|must|please) (also |not |no longer )?)"
    r"(mention|document|list|explain|describe|say|include|remove|delete)\b"
)
CLAUSES = re.compile(
    r"\b(?:but\b|and(?=,? (?:no|not|never|does)\b)|(?=instead of|rather than))"
)
# What a page is to say of the words, where a "not" does not ask for them to go.
DETAIL = re.compile(r"(?i)\b(that|which|how|why|when)\b.*")
ABSENCE = re.compile(
    r"(?i)\b(no|not|never|nowhere|remove[sd]?|deleted?|gone|instead of|rather than)\b|n't\b"
)
EVERYWHERE = re.compile(
    r"(?i)\b(everywhere|anywhere|nowhere|throughout|all (the )?(pages|docs))\b"
)
PRESENCE = re.compile(
    r"(?i)\b(mention|document|list|explain|describe|say|includ|contain|show|name|cover|ha[sv]"
    r"|appear|occur|use|read|link|remove|delete|gone)"
)


class Criterion(NamedTuple):
    words: str
    is_wanted: bool
    # Without one, a correction is about the changed pages, and an addition about all of them.
    page: str | None
    is_correction: bool = False


def sentences(kickoff: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it stands in a section of criteria."""
    prose = re.sub(r"(?s)```.*?```", "", kickoff)
    is_listed = False
    for block in re.split(r"\n(?=\s*(?:\n|[-*+] |\d+[.)] |#))|(?<=:)\n", prose):
        first, _, rest = block.strip().partition("\n")
        if HEADING.fullmatch(first) and not QUOTED.search(first):
            is_listed, block = bool(CRITERIA.search(first)), rest
        text = re.sub(
            r"^\s*(#+|[-*+]|\d+[.)])\s+(\[.\]\s+)?", "", " ".join(block.split())
        )
        for sentence in SENTENCE.finditer(text):
            yield sentence[0].strip(), is_listed


def read(sentence: str, is_listed: bool) -> list[Criterion]:
    named = PAGE.search(sentence)
    page = named[0].removeprefix("./") if named else None
    quoted = [found[0][1:-1] for found in QUOTED.finditer(sentence)]
    quoted = [words for words in quoted if not PAGE.fullmatch(words)]
    shape = QUOTED.sub(
        lambda found: "@" if found[0][1:-1] in quoted else "it", sentence
    )
    for pattern, wants in [
        (OLD_THEN_NEW, [False, True]),
        (NEW_THEN_OLD, [True, False]),
    ]:
        if found := pattern.search(shape):
            pair = quoted[shape.count("@", 0, found.start()) :]
            return [
                Criterion(words, want, page, is_correction=True)
                for words, want in zip(pair, wants)
            ]
    if not is_listed and UNDOCUMENTED.search(shape):
        return [Criterion(words, True, page) for words in quoted[:1]]
    if not (PRESENCE.search(shape) if is_listed else WISH.search(shape)):
        return []
    wants = [
        not ABSENCE.search(DETAIL.sub("", clause))
        for clause in CLAUSES.split(shape)
        for _ in range(clause.count("@"))
    ]
    return [Criterion(words, want, page) for words, want in zip(quoted, wants)]


def visible(page: Path) -> str:
    text = page.read_text(errors="replace") if page.is_file() else ""
    return " ".join(re.sub(r"(?s)<!--.*?-->", "", text).split())


def all_pages() -> list[str]:
    """Without the records of the past, which rightly keep old words."""
    passed_over = re.compile(r"(?i)(^|/)(\.|node_modules/|change|news|history)")
    pages = (str(it) for it in Path().rglob("*") if PAGE.fullmatch(it.name))
    return sorted(page for page in pages if not passed_over.search(page))


def fault(
    criterion: Criterion, others: list[Criterion], changed: list[str]
) -> str | None:
    words, is_wanted, named, _ = criterion
    pages = [page for page in changed if named and named in page]
    pages = pages or ([named] if named and Path(named).is_file() else changed)
    text = " ".join(visible(Path(page)) for page in pages)
    # `--color` is gone, though `--color-mode` is there.
    for other in others:
        if other.is_wanted and not is_wanted and words in other.words:
            text = text.replace(other.words, "")
    # `--force-with-lease` is not `--force`.
    end = r"(?![\w-])" if re.fullmatch(r"-[\w-]+", words) else ""
    if bool(re.search(re.escape(" ".join(words.split())) + end, text)) == is_wanted:
        return None
    where = ", ".join(pages)
    return f"`{words}` is {'not in' if is_wanted else 'still in'} {where}"


def is_met_elsewhere(criterion: Criterion) -> bool:
    """Words that some page had all along are not the change's to claim."""
    _, is_wanted, page, is_correction = criterion
    is_anywhere = is_wanted and not page and not is_correction
    return is_anywhere and not fault(criterion, [], all_pages())


def main() -> dict[str, object]:
    kickoff = Path(os.environ["MINI_ORK_KICKOFF_PATH"]).read_text("utf-8-sig")
    changes = Path(os.environ["MINI_ORK_CHANGES_PATH"]).read_text().splitlines()
    found = [
        (listed, read(sentence, listed)) for sentence, listed in sentences(kickoff)
    ]
    listed = [each for is_listed, some in found if is_listed for each in some]
    criteria = list(
        dict.fromkeys(listed or [each for _, some in found for each in some])
    )
    if not criteria:
        return {
            "verdict": "vacuous",
            "summary": "the kickoff quotes no words that a page must have or lose",
            "next_step": "Add a criterion such as: README.md mentions `--force`.",
        }
    changed = [change[2:] for change in changes]
    wide = all_pages() if EVERYWHERE.search(kickoff) else changed
    faults = [
        text
        for each in criteria
        if (text := fault(each, criteria, changed if each.is_wanted else wide))
        and not is_met_elsewhere(each)
    ]
    if faults:
        return {"pass": False, "findings": faults}
    met = [f"{'has' if it.is_wanted else 'lacks'} `{it.words}`" for it in criteria]
    return {
        "summary": f"the text {', '.join(met)}. Not checked: that it is true or clear"
    }


if __name__ == "__main__":
    print(json.dumps(main()))
