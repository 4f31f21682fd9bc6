"""A throw-away SQLite or PostgreSQL database, and what is in it."""

from __future__ import annotations

import glob
import json
import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple, Protocol

# By table and by part, such as `column email`: how it is defined.
Schema = dict[str, dict[str, str]]
Row = dict[str, object]

POSTGRES_SCHEMA = """
WITH own AS (
  SELECT class.oid, class.oid::regclass::text AS name FROM pg_class class
  JOIN pg_namespace space ON space.oid = relnamespace
  WHERE relkind IN ('r', 'p') AND nspname !~ '^(pg_|information_schema)')
SELECT json_agg(json_build_array(owner, part, definition)) FROM (
  SELECT name AS owner, 'column ' || attname AS part,
    concat_ws(' ', format_type(atttypid, atttypmod), CASE WHEN attnotnull THEN 'NOT NULL' END,
      'DEFAULT ' || pg_get_expr(adbin, adrelid)) AS definition
  FROM own JOIN pg_attribute ON attrelid = own.oid AND attnum > 0 AND NOT attisdropped
  LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
  UNION SELECT name, pg_get_constraintdef(rule.oid), '' FROM own
    JOIN pg_constraint rule ON conrelid = own.oid AND contype <> 'n'
  UNION SELECT name, 'index ' || indexrelid::regclass, pg_get_indexdef(indexrelid) FROM own
    JOIN pg_index ON indrelid = own.oid
  UNION SELECT name, 'trigger ' || tgname, pg_get_triggerdef(hook.oid) FROM own
    JOIN pg_trigger hook ON tgrelid = own.oid AND NOT tgisinternal
  UNION SELECT '', 'view ' || viewname, definition FROM pg_views WHERE schemaname = 'public'
  UNION SELECT '', 'function ' || oid::regprocedure, prosrc FROM pg_proc
    WHERE pronamespace = 'public'::regnamespace
  UNION SELECT '', 'type ' || enumtypid::regtype, string_agg(enumlabel, ', ' ORDER BY enumsortorder)
    FROM pg_enum GROUP BY enumtypid) parts
"""
# What no pragma reports, in a definition without its spaces.
SQLITE_RULES = re.compile(
    r"check\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
    r"|collate(?:nocase|rtrim)|autoincrement|withoutrowid"
)


class Refused(Exception):
    """The database would not run some SQL."""


class Unavailable(Exception):
    """The database cannot be started here."""


class Database(Protocol):
    name: str

    def execute(self, sql: str) -> None: ...
    def schema(self) -> Schema: ...
    def rows(self, table: str) -> list[Row]: ...


class State(NamedTuple):
    """What belongs to no table is in the schema under the empty name."""

    schema: Schema
    rows: dict[str, list[Row]]

    @classmethod
    def of(cls, database: Database) -> State:
        schema = database.schema()
        return cls(schema, {table: database.rows(table) for table in schema if table})

    def columns(self, table: str) -> list[str]:
        parts = self.schema.get(table, {})
        return [part.split(" ", 1)[1] for part in parts if part.startswith("column ")]

    def values(self, table: str, columns: list[str]) -> Counter[str]:
        rows = self.rows.get(table, [])
        return Counter(
            ", ".join(show(row.get(name)) for name in columns) for row in rows
        )


class Sqlite:
    name = f"SQLite {sqlite3.sqlite_version}"

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        connection.execute("PRAGMA foreign_keys = ON")

    def execute(self, sql: str) -> None:
        try:
            self.connection.executescript(sql)
        except sqlite3.Error as error:
            raise Refused(str(error)) from error

    def schema(self) -> Schema:
        """By its parts, since a table that was rebuilt is worded otherwise and is still the same."""
        ask, schema = self.connection.execute, Schema()
        objects = "SELECT type, name, tbl_name, sql FROM sqlite_master WHERE name NOT GLOB 'sqlite_*'"
        for kind, name, table, sql in ask(objects).fetchall():
            parts, text = (
                schema.setdefault("" if kind == "view" else table, {}),
                plain(sql),
            )
            if kind != "table":
                parts[f"{kind} {name}"] = text
                continue
            for _, column, *definition in ask(
                "SELECT * FROM pragma_table_xinfo(?)", [name]
            ):
                parts[f"column {column}"] = plain(repr(definition))
            for key in ask("SELECT * FROM pragma_foreign_key_list(?)", [name]):
                parts[f"foreign key on {key[3]}"] = repr(key[2:])
            unique = """SELECT group_concat(info.name) FROM pragma_index_list(?) list,
                pragma_index_info(list.name) info WHERE origin = 'u' GROUP BY list.name"""
            parts.update(
                {f"unique {columns}": "" for (columns,) in ask(unique, [name])}
            )
            parts["checks and collations"] = repr(sorted(SQLITE_RULES.findall(text)))
        return schema

    def rows(self, table: str) -> list[Row]:
        found = self.connection.execute(f'SELECT * FROM "{table}"')
        return [dict(zip([it[0] for it in found.description], row)) for row in found]


class Postgres:
    def __init__(self, psql: list[str]) -> None:
        self.psql = psql
        self.name = f"PostgreSQL {self.ask('SHOW server_version').split()[0]}"

    def ask(self, sql: str) -> str:
        ran = subprocess.run(
            self.psql, input=sql, capture_output=True, text=True, check=False
        )
        if ran.returncode:
            raise Refused(ran.stderr.partition("ERROR:")[2].strip() or ran.stderr)
        return ran.stdout

    def execute(self, sql: str) -> None:
        if any(line.lstrip().startswith("\\") for line in sql.splitlines()):
            raise Refused("a command of psql's own is not SQL")
        self.ask(sql)

    def schema(self) -> Schema:
        schema = Schema()
        for table, part, definition in json.loads(
            self.ask(POSTGRES_SCHEMA).strip() or "[]"
        ):
            schema.setdefault(table, {})[part] = definition
        return schema

    def rows(self, table: str) -> list[Row]:
        found = self.ask(f"SELECT json_agg(whole_row) FROM {table} whole_row").strip()
        rows: list[Row] = json.loads(found or "[]", parse_float=Decimal)
        return rows


def show(value: object) -> str:
    return (
        "NULL"
        if value is None
        else str(value)
        if isinstance(value, Decimal)
        else repr(value)
    )


def plain(sql: str) -> str:
    return "".join(sql.lower().replace('"', "").replace("if not exists", "").split())


@contextmanager
def sqlite() -> Iterator[Database]:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        yield Sqlite(connection)


@contextmanager
def postgres() -> Iterator[Database]:
    # Debian keeps the server's programs off PATH.
    places = [
        os.environ["PATH"],
        *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True),
    ]
    initdb = shutil.which("initdb", path=os.pathsep.join(places))
    if not initdb:
        raise Unavailable("PostgreSQL's server is not installed")
    programs = Path(initdb).resolve().parent

    def run(program: str, *args: str) -> None:
        argv = [str(programs / program), *args]
        ran = subprocess.run(argv, capture_output=True, text=True, check=False)
        if ran.returncode:
            raise Unavailable(f"{program} says: {ran.stderr.strip()}")

    with tempfile.TemporaryDirectory() as data:
        run("initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-U", "postgres", data)
        options = f"-F -k {data} -c listen_addresses="
        run("pg_ctl", "start", "-D", data, "-l", f"{data}/log", "-o", options)
        try:
            flags = f"-XqAt -v ON_ERROR_STOP=1 -U postgres -h {data}".split()
            yield Postgres([str(programs / "psql"), *flags])
        finally:
            run("pg_ctl", "stop", "-D", data, "-m", "immediate")
