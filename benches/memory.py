#!/usr/bin/env python3
"""Times how long a run takes to assemble its context from a large memory, and exits with 1 above 20 ms.

The time is the one that the run logs. Each run is a new process, with nothing prepared or cached by it.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import random
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import accumulate
from pathlib import Path

from certify import git

TARGET_MS = 20.0
NAMESPACES = ["task", "artifact", "failure", "recovery", "user_preference"]
WORDS = [f"w{rank}x" for rank in range(30_000)]
# As in prose, the nth commonest word is n times rarer than the first.
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
NEEDLE = "quokka"
DAY_MS = 24 * 60 * 60 * 1000
FILES = {
    "home/recipes/own/workflow.yaml": "nodes: [{name: scout, type: researcher}]",
    "home/config/safety.yaml": "sandbox: none",
    "home/config/agents.yaml": "providers: {t: {kind: executable, command: [/bin/true]}}",
    "repo/README": "",
}

Row = tuple[str | int, ...]


def rows(repository: str, count: int, dice: random.Random) -> dict[str, list[Row]]:
    """Lessons of the last 90 days. The oldest alone has the needle."""
    entries: list[Row] = []
    terms: list[Row] = []
    now = int(time.time() * 1000)
    for at in range(count):
        name, namespace = f"{at:010x}", NAMESPACES[at % len(NAMESPACES)]
        words = sorted(set(dice.choices(WORDS, cum_weights=ZIPF, k=30)))
        words += [NEEDLE] if at == 0 else []
        when = now - 90 * DAY_MS * (count - at) // count
        recipe = "own" if namespace in ("failure", "recovery") else ""
        text = (repository, name, namespace, recipe, "worker", " ".join(words), "-")
        entries.append(
            (*text, json.dumps(words), "run", "p", 1, 0, 0, when, when, when)
        )
        terms.extend((repository, name, word, when) for word in words)
    return {"memory_entries": entries, "memory_terms": terms}


def fill(tables: dict[str, list[Row]], root: Path, postgres: str | None) -> None:
    for table, content in tables.items():
        if postgres:
            with (root / "rows.csv").open("w", newline="") as file:
                csv.writer(file, quoting=csv.QUOTE_ALL).writerows(content)
            copy = f"\\copy {table} FROM '{root / 'rows.csv'}' CSV"
            subprocess.run(
                ["psql", "-q", postgres, "-c", copy, "-c", "ANALYZE"], check=True
            )
            continue
        with closing(sqlite3.connect(root / "home/state.db")) as database, database:
            database.execute("PRAGMA cache_size = -500000")
            places = ", ".join("?" * len(content[0]))
            database.executemany(f"INSERT INTO {table} VALUES ({places})", content)


def run(
    binary: Path, root: Path, kickoff: str, postgres: str | None
) -> tuple[float, str]:
    """The milliseconds, and the lessons that the run was given."""
    (root / "kickoff.md").write_text(kickoff)
    env = {
        "PATH": os.environ["PATH"],
        "MINI_ORK_HOME": str(root / "home"),
        "MINI_ORK_LOG": "mini_ork=debug",
    } | ({"MINI_ORK_DB": postgres} if postgres else {})
    argv = [str(binary), "run", "own", "../kickoff.md", "--json"]
    done = subprocess.run(
        argv, cwd=root / "repo", env=env, capture_output=True, text=True, check=False
    )
    logged = re.search(r"assembled the context micros=(\d+)", done.stderr)
    if not logged:
        sys.exit(f"the run assembled no context:\n{done.stderr}")
    return int(logged[1]) / 1000, json.dumps(json.loads(done.stdout).get("lessons"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("target/release/mini-ork"))
    parser.add_argument("--entries", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=30)
    parser.add_argument(
        "--postgres", metavar="URL", help="an empty database; it needs psql"
    )
    args = parser.parse_args()
    binary, dice = args.bin.resolve(), random.Random(1)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        for path, text in FILES.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
        for command in ["init -q", "add -A", "commit -qm start"]:
            git(root / "repo", *command.split())
        run(binary, root, "Create the database.", args.postgres)
        fill(rows(str(root / "repo"), args.entries, dice), root, args.postgres)

        if (
            NEEDLE
            not in run(binary, root, f"The {NEEDLE} w0x w1x w2x", args.postgres)[1]
        ):
            sys.exit("the oldest lesson was not found by its word")
        kickoffs = [
            " ".join(dice.choices(WORDS, cum_weights=ZIPF, k=200))
            for _ in range(args.repeats)
        ]
        times = [run(binary, root, kickoff, args.postgres)[0] for kickoff in kickoffs]
    median = statistics.median(times)
    print(
        f"{args.entries} entries: median {median:.1f} ms, slowest {max(times):.1f} ms (target {TARGET_MS:g})"
    )
    return 0 if median < TARGET_MS else 1


if __name__ == "__main__":
    sys.exit(main())
