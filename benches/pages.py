#!/usr/bin/env python3
"""Times `/runs` on a database of made-up runs, and exits with 1 if any request's median misses the target.

All the runs fall within the 30 days that the charts add up, which is the worst case. It needs openssl.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import random
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

TARGET_MS = 50
TOKEN = "made-up-operator-token"
DAY_MS = 86_400_000
REPOSITORIES = range(700_000_000, 700_000_200)
RECIPES = ["code-fix"] * 6 + ["certify"] * 3 + ["docs"]
ENDINGS = [("published", "PROVEN")] * 6 + [
    ("waiting", "PROVEN"),
    ("escalated", "REFUTED"),
    ("escalated", "VACUOUS"),
    ("failed", "UNVERIFIED"),
]
READERS = {"one": REPOSITORIES[-1:], "half": REPOSITORIES[::2], "none": range(0)}


@contextmanager
def service(binary: Path, root: Path) -> Iterator[str]:
    """Yields its address. It has no workers, so it never calls GitHub, where nothing listens."""
    key = root / "app.pem"
    if not key.exists():
        subprocess.run(["openssl", "genrsa", "-out", key], check=True)
    with socket.socket() as closed, (root / "log").open("w") as log:
        closed.bind(("127.0.0.1", 0))
        github = f"http://127.0.0.1:{closed.getsockname()[1]}"
        env = {
            "MINI_ORK_HOME": str(root),
            "MINI_ORK_APP_ID": "1",
            "MINI_ORK_PRIVATE_KEY_FILE": str(key),
            "MINI_ORK_WEBHOOK_SECRET": "made-up",
            "MINI_ORK_OPERATOR_TOKEN": TOKEN,
            "MINI_ORK_PUBLIC_URL": "http://127.0.0.1",
            "MINI_ORK_CLIENT_ID": "made-up",
            "MINI_ORK_CLIENT_SECRET": "made-up",
            "GITHUB_API_URL": github,
            "GITHUB_SERVER_URL": github,
        }
        argv = [str(binary), "serve", "--listen", "127.0.0.1:0", "--workers", "0"]
        with subprocess.Popen(argv, env=env, cwd=root, stderr=log) as process:
            try:
                marker = "listening on http://"
                while marker not in (said := (root / "log").read_text()):
                    if process.poll() is not None:
                        sys.exit(said)
                    time.sleep(0.05)
                yield said.partition(marker)[2].split()[0]
            finally:
                process.terminate()


def fill(file: Path, count: int) -> str:
    """Returns the place in the list at which nine tenths of the runs have gone by."""
    dice, now = random.Random(1), int(time.time() * 1000)
    runs, threads = [], []
    for number in range(count):
        run, born = (
            f"20270102-{number:06}-abcdef",
            now - (count - number) * 29 * DAY_MS // count,
        )
        request = {
            "title": f"The median of {number} values is wrong",
            "kickoff": "word " * 300,
        }
        home, cost = dice.choice(REPOSITORIES), dice.random()
        name = {
            "id": home,
            "full_name": f"acme/repo-{home % 1000}",
            "default_branch": "main",
        }
        facts = (dice.choice(RECIPES), *dice.choice(ENDINGS), json.dumps(request))
        runs.append((run, born, born, home, cost, *facts))
        threads.append(
            (run, run, home, json.dumps(name), number % 2000, number % 2000 + 1)
        )
    sessions = [
        (
            hashlib.sha256(login.encode()).hexdigest(),
            json.dumps({"kind": "person", "login": login, "repositories": list(ids)}),
            now + DAY_MS,
        )
        for login, ids in READERS.items()
    ]
    with closing(sqlite3.connect(file)) as database, database:
        database.executemany(
            "INSERT INTO task_runs (id, created_at, updated_at, on_repository, spent_usd, recipe, status,"
            " verdict, request) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            runs,
        )
        database.executemany(
            "INSERT INTO issue_runs (run_id, webhook_id, repository_id, repository, issue, pull, base_branch)"
            " VALUES (?, ?, ?, ?, ?, ?, 'main')",
            threads,
        )
        database.execute(
            "INSERT INTO track_records (repository, runs, proven, merged, rejected, reverted, pulls_merged, cost_usd)"
            " SELECT 'github:' || on_repository, COUNT(*), SUM(verdict = 'PROVEN'), SUM(status = 'published'), 0, 0,"
            " SUM(status = 'published'), SUM(spent_usd) FROM task_runs GROUP BY on_repository"
        )
        database.executemany("INSERT INTO sessions VALUES (?, ?, ?)", sessions)
    run, born, *_ = runs[count // 10]
    return f"{born}.{run}"


def request(address: str, viewer: str, path: str) -> tuple[float, int]:
    """The milliseconds from connecting to the last byte, and how many runs are listed."""
    credentials = (
        {"Authorization": f"Bearer {TOKEN}"}
        if viewer == "operator"
        else {"Cookie": f"mini-ork-session={viewer}"}
    )
    start = time.perf_counter()
    with closing(HTTPConnection(address)) as connection:
        connection.request("GET", path, headers=credentials)
        answer = connection.getresponse()
        body = answer.read()
    millis = (time.perf_counter() - start) * 1000
    if answer.status != 200:
        sys.exit(f"{path} answered {answer.status}: {body!r}")
    return millis, body.count(b"The median of")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("target/release/mini-ork"))
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=21)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        with service(args.bin.resolve(), root):
            pass  # It has made the tables.
        deep = fill(root / "state.db", args.runs)
        cases = [
            ("operator", "/runs"),
            ("operator", "/runs.json"),
            ("operator", f"/runs?before={deep}"),
            ("operator", "/runs?status=published"),
            ("operator", "/runs?verdict=PROVEN&recipe=code-fix"),
            ("operator", "/runs?repository=acme/repo-7"),
            ("operator", "/runs?number=77"),
            ("operator", "/runs?recipe=unknown"),
            ("half", "/runs"),
            ("half", f"/runs?verdict=PROVEN&before={deep}"),
            ("half", "/runs?verdict=PROVEN&status=failed"),
            ("one", "/runs"),
            ("none", "/runs"),
        ]
        print(f"{'viewer':10}{'request':66}{'rows':>5}{'median':>8}{'most':>8}")
        medians = []
        with service(args.bin.resolve(), root) as address:
            for viewer, path in cases:
                times, rows = zip(
                    *(request(address, viewer, path) for _ in range(args.repeats))
                )
                medians.append(median(times))
                print(
                    f"{viewer:10}{path:66}{rows[0]:5}{medians[-1]:8.1f}{max(times):8.1f}"
                )
    return 0 if max(medians) < TARGET_MS else 1


if __name__ == "__main__":
    sys.exit(main())
