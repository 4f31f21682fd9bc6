#!/usr/bin/env python3
"""Times `mini-ork certify` against its three targets, and exits with 1 if one is missed.

CORPUS is a directory with a `cases.json`: a list of objects with `id`, `kind`, `lang`, `repo`,
`base`, `head` and `test_cmd`. Those of kind `genuine` are timed. cargo-mutants must be on PATH.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

Case = dict[str, str]

MAX_MEDIAN_SECONDS = 8.0
MAX_SHARE_OF_CARGO_MUTANTS = 0.5
MAX_SUITE_RUNS = {"cold": 3.3, "with the base cached": 2.3}
INHERITED = ["PATH", "HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "PYENV_ROOT"]

SLOW_TESTS = """\
import time, pytest, calc

@pytest.mark.parametrize("n", range(600))
def test_half_of_nothing(n):
    time.sleep(0.1)
    assert calc.half(0) == 0
"""
NEW_TEST = """
def test_half():
    time.sleep(0.1)
    assert calc.half(8) == 4
"""


def timed(argv: list[str], cwd: Path, ok: tuple[int, ...] = (0,), **more: str) -> float:
    env = {name: os.environ[name] for name in INHERITED if name in os.environ} | more
    start = time.monotonic()
    done = subprocess.run(
        argv, cwd=cwd, env=env, capture_output=True, text=True, check=False
    )
    if done.returncode not in ok:
        sys.exit(
            f"{shlex.join(argv)} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
        )
    return time.monotonic() - start


def git(repo: Path, *args: str) -> None:
    timed(
        [
            "git",
            "-c",
            "user.name=bench",
            "-c",
            "user.email=bench@example.invalid",
            *args,
        ],
        repo,
    )


def certify(binary: str, case: Case, home: Path) -> float:
    """Exit code 0 is PROVEN, so a wrong verdict is never timed."""
    change = [
        "--base",
        case["base"],
        "--head",
        case["head"],
        "--test-cmd",
        case["test_cmd"],
    ]
    return timed(
        [binary, "certify", *change], Path(case["repo"]), MINI_ORK_HOME=str(home)
    )


def cargo_mutants(case: Case, scratch: Path) -> float:
    git(scratch, "clone", "--quiet", "--branch", case["head"], case["repo"], "crate")
    git(
        scratch / "crate",
        "diff",
        f"--output={scratch}/change.diff",
        case["base"],
        "HEAD",
    )
    variables = [
        word for word in shlex.split(case["test_cmd"]) if word.startswith("CARGO_HOME=")
    ]
    mutants = [
        "cargo",
        "mutants",
        "--in-diff",
        f"{scratch}/change.diff",
        "--",
        "--tests",
    ]
    # 2 and 3 report missed mutants and time-outs.
    return timed(
        ["env", *variables, *mutants],
        scratch / "crate",
        (0, 2, 3),
        CARGO_NET_OFFLINE="true",
    )


def median_of(repeats: int, measure: Callable[[Path], float]) -> float:
    """Each measurement gets an empty directory, so that nothing is cached."""

    def once() -> float:
        with tempfile.TemporaryDirectory() as scratch:
            return measure(Path(scratch))

    return median(once() for _ in range(repeats))


def check(label: str, value: float, limit: float) -> bool:
    print(
        f"{label}: {value:.2f} (at most {limit}){'' if value <= limit else '  MISSED'}",
        flush=True,
    )
    return value <= limit


def genuine_fixes(binary: str, cases: list[Case], repeats: int) -> list[bool]:
    checks, times = [], []
    for case in cases:
        times.append(median_of(repeats, partial(certify, binary, case)))
        print(f"{case['id']}: {times[-1]:.1f} s", flush=True)
        if case["lang"] == "rust":
            rival = median_of(repeats, partial(cargo_mutants, case))
            label = f"  share of the {rival:.1f} s that cargo mutants takes"
            checks.append(check(label, times[-1] / rival, MAX_SHARE_OF_CARGO_MUTANTS))
    return [*checks, check("median seconds", median(times), MAX_MEDIAN_SECONDS)]


def slow_suite(binary: str, pytest: list[str], scratch: Path) -> list[bool]:
    repo = scratch / "slow"
    git(scratch, "init", "--quiet", repo.name)
    for divisor, tests in [(3, SLOW_TESTS), (2, SLOW_TESTS + NEW_TEST)]:
        (repo / "calc.py").write_text(f"def half(n):\n    return n // {divisor}\n")
        (repo / "test_calc.py").write_text(tests)
        git(repo, "add", ".")
        git(repo, "commit", "--quiet", "--message", "Update")
    suite = timed(pytest, repo)
    print(f"a slow suite: {suite:.1f} s", flush=True)
    case = {
        "repo": str(repo),
        "base": "HEAD~",
        "head": "HEAD",
        "test_cmd": shlex.join(pytest),
    }
    return [
        check(
            f"  suite runs, {state}",
            certify(binary, case, scratch / "home") / suite,
            limit,
        )
        for state, limit in MAX_SUITE_RUNS.items()
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--bin", default="target/release/mini-ork")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="leave out the slow suite")
    args = parser.parse_args()
    for program in [args.bin, "cargo-mutants"]:
        if not shutil.which(program):
            parser.error(f"{program} is not an executable")
    binary = os.path.abspath(shutil.which(args.bin) or args.bin)
    cases: list[Case] = json.loads((args.corpus / "cases.json").read_text())
    cases = [case for case in cases if case["kind"] == "genuine"]

    checks = genuine_fixes(binary, cases, args.repeats)
    if not args.quick:
        python = next(
            shlex.split(case["test_cmd"])[0]
            for case in cases
            if case["lang"] == "python"
        )
        with tempfile.TemporaryDirectory() as scratch:
            checks += slow_suite(binary, [python, "-m", "pytest"], Path(scratch))
    return int(not all(checks))


if __name__ == "__main__":
    sys.exit(main())
