#!/usr/bin/env python3
"""Times a chain of trivial nodes beside LangGraph and DBOS, and exits with 1 if a target is missed.

Run it with a Python that has langgraph, langgraph-checkpoint-sqlite and dbos. Each time is that of a
whole process with a new database, and is the least of the repeats, which take turns.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise, product
from pathlib import Path

from certify import git, timed

PEERS = ["LangGraph", "DBOS"]
KINDS = {
    "script nodes": {"type": "verifier", "verifier_ref": "true.sh"},
    "agent nodes": {"type": "researcher"},
}
SMALL, LARGE, HUGE = 10, 200, 2000
TARGETS = {f"{SMALL} nodes": 5.0, f"{LARGE} nodes": 3.0, "each added node": 2.0}
MAX_GROWTH = 1.25
VACUOUS = 3


def mini_ork(binary: Path, node: dict[str, str], count: int, root: Path) -> float:
    names = [f"n{at}" for at in range(count)]
    workflow = {
        "nodes": [{"name": name} | node for name in names],
        "edges": [{"from": first, "to": then} for first, then in pairwise(names)],
    }
    files = {
        "home/recipes/chain/workflow.yaml": json.dumps(workflow),
        # Given exactly one argument, GNU's `true` loads the locale, which the peers' does not.
        "home/recipes/chain/true.sh": "#!/bin/true -\n",
        "home/config/safety.yaml": "sandbox: none",
        "home/config/agents.yaml": "providers: {t: {kind: executable, command: [/bin/true]}}",
        "repo/kickoff.md": "Do nothing.",
    }
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    for command in ["init -q", "add -A", "commit -qm start"]:
        git(root / "repo", *command.split())
    argv = [str(binary), "run", "chain", "kickoff.md"]
    return timed(argv, root / "repo", (VACUOUS,), MINI_ORK_HOME=str(root / "home"))


def peer(name: str, count: int, root: Path) -> float:
    script = Path(__file__).resolve().with_name("engine_peers.py")
    argv = [sys.executable, str(script), name, str(count), str(root)]
    # As mini-ork sets it for its nodes.
    return timed(argv, root, LANG="C.UTF-8")


def floor(count: int, root: Path) -> float:
    start = time.monotonic()
    with (root / "log").open("wb", buffering=0) as log:
        for _ in range(count):
            subprocess.run(["/bin/true"], check=True)
            log.write(b"x" * 200)
            os.fsync(log.fileno())
    return time.monotonic() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("target/release/mini-ork"))
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    ours = {
        kind: partial(mini_ork, args.bin.resolve(), node)
        for kind, node in KINDS.items()
    }
    engines: dict[str, Callable[[int, Path], float]] = {
        **ours,
        **{name: partial(peer, name) for name in PEERS},
        "a spawn and an fsync": floor,
    }
    best: dict[tuple[str, int], float] = {}
    # Not in the system's temporary directory, where an fsync may cost nothing. Nothing is removed
    # until the end, since ext4 is slow to create files just after many were deleted.
    with tempfile.TemporaryDirectory(dir=Path("target").resolve()) as scratch:
        for _, (name, engine) in product(range(args.repeats), engines.items()):
            for count in [SMALL, LARGE, HUGE] if name in ours else [SMALL, LARGE]:
                millis = engine(count, Path(tempfile.mkdtemp(dir=scratch))) * 1000
                best[name, count] = min(millis, best.get((name, count), millis))

    def added(name: str, fewer: int, more: int) -> float:
        return (best[name, more] - best[name, fewer]) / (more - fewer)

    figures = {
        name: [best[name, SMALL], best[name, LARGE], added(name, SMALL, LARGE)]
        for name in engines
    }
    print(f"{'ms':22}" + "".join(f"{title:>17}" for title in TARGETS))
    for name, row in figures.items():
        print(f"{name:22}" + "".join(f"{figure:17.2f}" for figure in row))
    met = []
    for name in ours:
        for column, (title, target) in enumerate(TARGETS.items()):
            ratio = (
                min(figures[other][column] for other in PEERS) / figures[name][column]
            )
            print(f"{name}, {title}: {ratio:.1f} times faster (target {target:g})")
            met.append(ratio >= target)
        late = added(name, LARGE, HUGE)
        print(f"{name}, each added node up to {HUGE}: {late:.2f} ms")
        met.append(late <= MAX_GROWTH * added(name, SMALL, LARGE))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
