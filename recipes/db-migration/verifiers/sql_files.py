"""Finding the migration that a patch adds, and those that come before it."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from databases import Database, Refused, Unavailable, postgres, sqlite

DOWN_FILE = re.compile(r"(?i)(^|[._-])(down|undo|rollback)\.sql$")
DOWN_MARK = re.compile(r"(?im)^--\s*(migrate:|\+goose |\+migrate )down\b.*$")
POSTGRES_ONLY = re.compile(
    r"(?i)\b(\w*serial|jsonb|timestamptz|bytea|plpgsql|alter column|add constraint|concurrently"
    r"|create (extension|type|sequence|schema)|as identity|with time zone|gen_random_uuid)\b"
    r"|::\w|\bnow\(\)"
)
NOT_FOUND = 127


class Fault(Exception):
    def __init__(
        self, issue: str, file: Path | None = None, line: int | None = None
    ) -> None:
        self.finding = {"issue": issue, "file": file and str(file), "line": line}


class Sql(NamedTuple):
    file: Path
    first_line: int
    text: str

    def run(self, database: Database, what: str) -> None:
        try:
            database.execute(self.text)
        except Refused as error:
            issue = f"{what} fails on {database.name}: {error}"
            raise self.fault(
                issue, *reversed(re.findall(r"\w{3,}", str(error)))
            ) from error

    def fault(self, issue: str, *names: str) -> Fault:
        """At the first line that has one of `names`, trying them in order."""
        lines = list(enumerate(self.text.splitlines(), self.first_line))
        has = (at for name in names for at, line in lines if mentions(line, name))
        return Fault(issue, self.file, next(has, self.first_line))


class Migration(NamedTuple):
    earlier: list[Sql]
    up: Sql
    down: Sql


def mentions(sql: str, name: str) -> bool:
    name = re.escape(name.rpartition(".")[2].strip('"'))
    return bool(re.search(rf"(?i)\b{name}\b", re.sub(r"--.*", "", sql)))


def halves(file: Path) -> tuple[Sql, Sql | None]:
    text = file.read_text(encoding="utf-8-sig")
    mark = DOWN_MARK.search(text)
    if not mark:
        return Sql(file, 1, text), None
    line = text.count("\n", 0, mark.start()) + 1
    return Sql(file, 1, text[: mark.start()]), Sql(file, line, text[mark.end() :])


def in_order(file: Path) -> list[str]:
    return [part.zfill(20) for part in re.split(r"(\d+)", str(file))]


def added() -> Migration:
    changes = Path(os.environ["MINI_ORK_CHANGES_PATH"]).read_text().splitlines()
    files = {Path(it[2:]): it[0] == "A" for it in changes if it.endswith(".sql")}
    for file in (file for file, is_new in files.items() if not is_new):
        raise Fault("it may have been deployed already, so it must stay as it is", file)
    ups = [it for it in files if it.is_file() and not DOWN_FILE.search(it.name)]
    downs = [it for it in files if it.is_file() and DOWN_FILE.search(it.name)]
    if len(ups) != 1:
        raise Fault(f"the change must add one migration, and adds {len(ups)}")
    up, down = halves(ups[0])
    if bool(down) + len(downs) != 1:
        raise Fault(
            "it needs one reversal, in a .down.sql file or after `-- migrate:down`",
            up.file,
        )

    folder, pattern = up.file.parent, "*.sql"
    if up.file.name == "up.sql":
        folder, pattern = folder.parent, "*/up.sql"
    others = [
        it
        for it in folder.glob(pattern)
        if it not in files and not DOWN_FILE.search(it.name)
    ]
    for later in (it for it in others if in_order(it) > in_order(up.file)):
        raise Fault(
            f"it would run before {later}; name it so that it sorts last", up.file
        )
    # A repository's first migration starts from its schema.
    others = sorted(others, key=in_order) or sorted(Path().glob("**/schema.sql"))[:1]
    return Migration([halves(it)[0] for it in others], up, down or halves(downs[0])[0])


@contextmanager
def database_before(migration: Migration) -> Iterator[Database]:
    texts = [it.text for it in [*migration.earlier, migration.up, migration.down]]
    guess = "postgresql" if any(map(POSTGRES_ONLY.search, texts)) else "sqlite"
    is_sqlite = os.environ.get("MIGRATION_DIALECT", guess).lower() == "sqlite"
    with sqlite() if is_sqlite else postgres() as database:
        for earlier in migration.earlier:
            try:
                database.execute(earlier.text)
            except Refused as error:
                issue = f"the earlier {earlier.file} fails on {database.name}: {error}"
                raise Unavailable(issue) from error
        yield database


def report(check: Callable[[Migration], str]) -> None:
    try:
        print(json.dumps({"summary": check(added())}))
    except Fault as fault:
        print(json.dumps({"findings": [fault.finding]}))
        sys.exit(1)
    except Unavailable as cause:
        step = (
            "For PostgreSQL, install its server (`apt-get install postgresql`). If the wrong database "
            "was chosen, set MIGRATION_DIALECT under `env` in .github/mini-ork.yml. Then resume the run."
        )
        print(json.dumps({"summary": str(cause), "next_step": step}))
        sys.exit(NOT_FOUND)
