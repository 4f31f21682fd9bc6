"""Takes a migration up, down and up again on a real database with rows in it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from databases import Database, Refused, Schema, State
from sql_files import Fault, Migration, database_before, mentions, report

MIN_ROWS = 2
AWKWARD: dict[type, list[str]] = {
    int: ["+ 100003"],
    float: ["+ 0.001234"],
    Decimal: ["+ 0.001234"],
    str: ["|| ' Ünal  McX, 2 '", f"|| '{'x' * 300}'"],
}


def differences(old: Schema, new: Schema) -> Iterator[tuple[str, str, str]]:
    """Each as its table, its part, and a sentence."""
    for table in sorted({*old, *new}):
        before, after = old.get(table, {}), new.get(table, {})
        if table and not (before and after):
            yield table, table, f"{'adds' if after else 'removes'} the table {table}"
            continue
        for part in sorted({*before, *after}):
            if before.get(part) != after.get(part):
                verb = (
                    "removes"
                    if part not in after
                    else "changes"
                    if part in before
                    else "adds"
                )
                where = f" of {table}" if table else ""
                yield table, part.split()[-1], f"{verb} the {part}{where}"


def demand_rows(migration: Migration, start: State) -> None:
    """An empty column can lose nothing, so it would hide a loss."""
    sql = migration.up.text + migration.down.text
    named = [table for table in start.rows if mentions(sql, table)]
    for table, rows in start.rows.items():
        # A cascade can empty a table that the migration never names.
        parts = map(" ".join, start.schema[table].items())
        keys = " ".join(it for it in parts if re.search("CASCADE|SET NULL", it))
        if table not in named and not any(mentions(keys, it) for it in named):
            continue
        if len(rows) < MIN_ROWS:
            raise Fault(f"the rehearsal needs at least {MIN_ROWS} rows in {table}")
        for column in start.columns(table):
            if all(row.get(column) is None for row in rows):
                raise Fault(
                    f"the rehearsal needs a row with a value in {table}.{column}"
                )


def demand_no_fewer_rows(migration: Migration, start: State, up: State) -> None:
    moved = sum(len(rows) for table, rows in up.rows.items() if table not in start.rows)
    for table, rows in start.rows.items():
        lost = len(rows) - len(up.rows.get(table, []))
        moved -= max(lost, 0)
        if moved < 0:
            raise migration.up.fault(
                f"it loses {lost} of {len(rows)} rows of {table}", table
            )


def demand_the_same(migration: Migration, start: State, back: State) -> None:
    for table, part, sentence in differences(start.schema, back.schema):
        raise migration.down.fault(f"going up and down {sentence}", part, table)
    for table in start.rows:
        columns = start.columns(table)
        for some in [*([column] for column in columns), columns]:
            before, after = start.values(table, some), back.values(table, some)
            if before != after:
                was, now = (
                    next(iter(it), "nothing") for it in (before - after, after - before)
                )
                issue = f"the reversal loses data in {table}.{', '.join(some)}: {was:.80} comes back as {now:.80}"
                raise migration.down.fault(issue, some[0], table)


def awkward_values(migration: Migration, start: State) -> Iterator[str]:
    """Statements that give the columns which the migration names less convenient values."""
    for table, rows in start.rows.items():
        name = table if "." in table or '"' in table else f'"{table}"'
        for column in start.columns(table):
            if all(mentions(migration.up.text, it) for it in (table, column)):
                values = (row[column] for row in rows if row.get(column) is not None)
                changes = AWKWARD.get(type(next(values, None)), [])
                alike = f'(SELECT "{column}" FROM {name} LIMIT 1)'
                for value in [*(f'"{column}" {it}' for it in changes), alike, "NULL"]:
                    yield f'UPDATE {name} SET "{column}" = {value}'


def try_other_rows(migration: Migration, left: list[str], database: Database) -> None:
    """The author chose the rows, and might have chosen ones that survive a lossy reversal."""
    while left:
        try:
            database.execute(left.pop(0))
        except Refused:
            # The old schema rules such a value out.
            continue
        before = State.of(database)
        try:
            database.execute(migration.up.text)
        except Refused:
            # A migration that refuses a value loses nothing, but may have spoilt this database.
            return
        migration.down.run(database, "the reversal")
        demand_the_same(migration, before, State.of(database))


def fill(database: Database) -> None:
    rows = Path(os.environ["MINI_ORK_INPUTS"], "rows/rows.sql").read_text()
    try:
        database.execute(rows)
    except Refused as error:
        issue = f"the rehearsal's rows do not fit the old schema: {error}"
        raise Fault(issue) from error


def rehearse(migration: Migration) -> str:
    with database_before(migration) as database:
        fill(database)
        start = State.of(database)
        demand_rows(migration, start)
        migration.up.run(database, "the migration")
        up = State.of(database)
        if up == start:
            raise migration.up.fault("it changes neither the schema nor a row")
        demand_no_fewer_rows(migration, start, up)
        migration.down.run(database, "the reversal")
        demand_the_same(migration, start, State.of(database))
        migration.up.run(database, "going up a second time")
        again = State.of(database)
        demand_no_fewer_rows(migration, start, again)
        for table, part, sentence in differences(up.schema, again.schema):
            raise migration.up.fault(f"going up a second time {sentence}", part, table)
        migration.down.run(database, "going down a second time")
        left = list(awkward_values(migration, start))
        try_other_rows(migration, left, database)
    while left:
        with database_before(migration) as database:
            fill(database)
            try_other_rows(migration, left, database)

    changes = [sentence for *_, sentence in differences(start.schema, up.schema)]
    rows = sum(map(len, start.rows.values()))
    return (
        f"up, down and up again on {database.name} keep all {rows} rows. It "
        f"{', '.join(changes[:4]) or 'changes rows only'}. Not checked: other data, locks and time"
    )


if __name__ == "__main__":
    report(rehearse)
