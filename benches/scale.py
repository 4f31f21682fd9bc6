#!/usr/bin/env python3
"""Runs made-up work at a usual size and at ten times that, and exits with 1 if a cost outgrows its job.

A cost is the CPU time or the peak memory of mini-ork's own process, without the tests that it starts.
A wrong verdict ends the script.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from string import Template

from certify import git

from pages import fill

MAX_GROWTH = 15
# Below this, the kernel's ticks of 10 ms make a ratio meaningless.
MIN_SECONDS = 0.1
PROVEN, REFUTED = 0, 1

Files = dict[str, str | None]


@dataclass
class Cost:
    seconds: float
    own_seconds: float
    megabytes: float


@dataclass
class Change:
    base: Files
    head: Files
    verdict: int = PROVEN


@dataclass
class Runner:
    """How to write tests of `double`, which is right, and of `triple`, which the change fixes."""

    command: str
    source: str
    code: str
    path: str
    header: str
    test: str

    def file(self, number: int, tests: list[tuple[str, int, int]]) -> Files:
        text = "".join(
            Template(self.test).substitute(call=call, given=given, wanted=wanted)
            for call, given, wanted in tests
        )
        return {self.path.format(number): self.header + text}

    def sources(self, triple: int, double: int = 2) -> Files:
        return {self.source: Template(self.code).substitute(two=double, three=triple)}


def python(command: str) -> Runner:
    return Runner(
        f"{shlex.quote(sys.executable)} -m {command}",
        "calc.py",
        "def double(n):\n    return n * $two\n\n\ndef triple(n):\n    return n * $three\n",
        "tests/test_part{}.py",
        "import unittest\n\nimport calc\n\n\nclass Part(unittest.TestCase):\n",
        "    def test_${call}_$given(self):\n        self.assertEqual(calc.$call($given), $wanted)\n\n",
    )


RUNNERS = {
    "unittest": python("unittest discover -s tests"),
    "pytest": python("pytest -q --tb=line"),
    "node": Runner(
        "node --test tests/",
        "calc.js",
        "exports.double = (n) => n * $two;\n\nexports.triple = (n) => n * $three;\n",
        "tests/part{}.test.js",
        "const { test } = require('node:test');\nconst assert = require('node:assert');\n"
        "const calc = require('../calc.js');\n",
        "test('$call $given', () => {\n  assert.equal(calc.$call($given), $wanted);\n});\n",
    ),
    "go": Runner(
        "GO111MODULE=off go test -vet=off .",
        "calc.go",
        "package calc\n\nfunc double(n int) int { return n * $two }\n\n"
        "func triple(n int) int { return n * $three }\n",
        "part{}_test.go",
        'package calc\n\nimport "testing"\n',
        "func Test_${call}_$given(t *testing.T) {\n\tif $call($given) != $wanted {\n\t\tt.Fail()\n\t}\n}\n",
    ),
}


def suite(
    runner: Runner, size: int, files: int = 0, red: int = 0, added: int = 1
) -> Change:
    """A one-line fix. Its new tests go into the first file, and the last `red` tests always fail."""
    tests = [("double", n, 2 * n + (n >= size - red)) for n in range(size)]
    length = size // files if files else 100
    base = runner.sources(triple=4)
    for start in range(0, size, length):
        base |= runner.file(start, tests[start : start + length])
    new = [("triple", n + 5, 3 * n + 15) for n in range(added)]
    return Change(base, runner.sources(triple=3) | runner.file(0, tests[:length] + new))


def broken_suite(runner: Runner, size: int) -> Change:
    return Change(suite(runner, size).base, runner.sources(3, double=5), REFUTED)


def moved_suite(runner: Runner, size: int) -> Change:
    change = suite(runner, size, files=5)
    for path, text in (change.base | change.head).items():
        if path != runner.source:
            change.head |= {path: None, path.replace("part", "piece"): text}
    return change


def beside_a_fix(
    path: str, piece: str, old: str, new: str, lines: int, runner: Runner, size: int
) -> Change:
    """Each `piece` has `old` replaced by `new`, which makes so many `lines` of the diff."""
    change = suite(runner, 100)
    for side, word in ((change.base, old), (change.head, new)):
        texts: dict[str, list[str]] = {}
        for n in range(size // lines if word else 0):
            texts.setdefault(path.format(n // 10), []).append(
                piece.format(word.format(n=n), n=n)
            )
        for name, pieces in texts.items():
            side[name] = (side.get(name) or "") + "".join(pieces)
    return change


def table(runner: Runner, size: int) -> Change:
    change = beside_a_fix("a.py", ROWS, "1", "3", 2, runner, size)
    for side in (change.base, change.head):
        side["a.py"] = f"TABLE = {{\n{side['a.py']}}}\n"
    return change


FUNCTION = (
    "def step_{n}(n):\n    if n == 'k{n}':\n        return LIMIT\n    return {}\n\n"
)
ROWS = '    "key {n}": {},\n    "other {n}": 0,\n'
LOCKED = '[[package]]\nname = "p{n}"\nversion = "{}"\n\n'
SUITES: dict[str, Callable[[Runner, int], Change]] = {
    "100 tests to a file": suite,
    "5 files": partial(suite, files=5),
    "a tenth already failing": lambda it, size: suite(it, size, red=size // 10),
    "a fiftieth added": lambda it, size: suite(it, size, added=size // 50),
    "all broken": broken_suite,
    "all moved": moved_suite,
}
DIFFS: dict[str, Callable[[Runner, int], Change]] = {
    "a new file": partial(beside_a_fix, "a.py", FUNCTION, "", "n + {n}", 5),
    "small hunks in one file": partial(beside_a_fix, "a.py", FUNCTION, "n", "-n", 2),
    "20 lines to a file": partial(beside_a_fix, "a{}.py", FUNCTION, "n", "-n", 2),
    "comments": partial(beside_a_fix, "calc.py", FUNCTION, "n  # a", "n  # b", 2),
    "rows of a table": table,
    "a lock file": partial(beside_a_fix, "poetry.lock", LOCKED, "1.0", "2.0", 2),
    "a data file": partial(beside_a_fix, "rows.yaml", ROWS, "1", "3", 2),
}
QUERIES = ["runs", "runs --status cancelled", "gc", "memory", "doctor"]


def measure(binary: Path, root: Path, args: list[str], ok: tuple[int, ...]) -> Cost:
    env = {
        "PATH": os.environ["PATH"],
        "HOME": f"{root}/user",
        "MINI_ORK_HOME": f"{root}/home",
    }
    start, kilobytes = time.monotonic(), 0
    with (root / "out").open("w") as out, (root / "log").open("w") as log:
        process = subprocess.Popen(
            [binary, *args], cwd=root / "repo", env=env, stdout=out, stderr=log
        )
    facts = Path(f"/proc/{process.pid}")
    # It is not reaped yet, so that its own time can be read apart from its children's.
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
        peak = (facts / "status").read_text().partition("VmHWM:")[2].split()
        kilobytes = int(peak[0]) if peak else kilobytes
        time.sleep(0.01)
    ticks = (facts / "stat").read_text().rpartition(")")[2].split()[11:13]
    if process.wait() not in ok:
        said = (root / "log").read_text() + (root / "out").read_text()
        sys.exit(f"{shlex.join(args)} exited with {process.returncode}:\n{said[:5000]}")
    own_seconds = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return Cost(time.monotonic() - start, own_seconds, kilobytes / 1024)


def commit(repo: Path, files: Files) -> None:
    for path, text in files.items():
        (repo / path).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            (repo / path).unlink()
        else:
            (repo / path).write_text(text)
    git(repo, "init", "--quiet")
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "--message", "Change")


def certify(binary: Path, root: Path, runner: Runner, change: Change) -> Cost:
    commit(root / "repo", change.base)
    commit(root / "repo", change.head)
    revisions = ["--base", "HEAD^", "--head", "HEAD"]
    args = ["certify", "--json", *revisions, "--test-cmd", runner.command]
    return measure(binary, root, args, (change.verdict,))


def judged(
    binary: Path,
    runner: Runner,
    make: Callable[[Runner, int], Change],
    size: int,
    root: Path,
) -> Iterator[tuple[str, Cost]]:
    yield "certify", certify(binary, root, runner, make(runner, size))
    run = json.loads((root / "out").read_text())["run_id"]
    yield "show --html", measure(binary, root, ["show", "--html", run], (0,))


def past_runs(binary: Path, size: int, root: Path) -> Iterator[tuple[str, Cost]]:
    runner = RUNNERS["unittest"]
    certify(binary, root, runner, suite(runner, 100))
    run = json.loads((root / "out").read_text())["run_id"]
    fill(root / "home/state.db", size)
    with closing(sqlite3.connect(root / "home/state.db")) as database, database:
        database.execute(
            "UPDATE task_runs SET request = json_patch((SELECT request FROM task_runs WHERE id = ?), request)",
            (run,),
        )
        for (name,) in database.execute("SELECT run_id FROM issue_runs"):
            (root / "home/runs" / name).mkdir()
    for query in QUERIES:
        yield query, measure(binary, root, query.split(), (0, 64))
    yield "show", measure(binary, root, ["show", run], (0,))
    again = ["certify", "--base", "HEAD^", "--test-cmd", runner.command]
    yield "certify", measure(binary, root, again, (PROVEN,))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("target/release/mini-ork"))
    parser.add_argument("--runner", choices=RUNNERS, default="unittest")
    parser.add_argument("--only", default="", help="a part of the trials' names")
    args = parser.parse_args()
    judge = partial(judged, args.bin.resolve())
    trials: dict[str, tuple[int, Callable[[int, Path], Iterator[tuple[str, Cost]]]]]
    trials = {"past runs": (10_000, partial(past_runs, args.bin.resolve()))}
    for name, make in SUITES.items():
        trials[f"tests, {name}"] = (5_000, partial(judge, RUNNERS[args.runner], make))
    for name, make in DIFFS.items():
        trials[f"lines, {name}"] = (1_000, partial(judge, RUNNERS["unittest"], make))
    print(f"{'':62}{'seconds':>16}{'own seconds':>16}{'megabytes':>12}")
    has_outgrown = False
    for name, (size, trial) in trials.items():
        if args.only not in name:
            continue
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as ten:
            for (step, usual), (_, large) in zip(
                trial(size, Path(one)), trial(size * 10, Path(ten))
            ):
                print(
                    f"{f'{size * 10:,} {name}: {step}':62}{usual.seconds:8.1f}{large.seconds:8.1f}"
                    f"{usual.own_seconds:8.2f}{large.own_seconds:8.2f}"
                    f"{usual.megabytes:6.0f}{large.megabytes:6.0f}",
                    flush=True,
                )
                has_outgrown |= large.own_seconds > MAX_GROWTH * max(
                    usual.own_seconds, MIN_SECONDS
                ) or large.megabytes > MAX_GROWTH * max(usual.megabytes, 10)
    return int(has_outgrown)


if __name__ == "__main__":
    sys.exit(main())
