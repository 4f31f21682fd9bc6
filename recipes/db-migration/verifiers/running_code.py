"""The old code runs on while a migration is deployed, so its columns must still be there."""

from __future__ import annotations

from databases import State
from sql_files import Migration, database_before, report


def check(migration: Migration) -> str:
    with database_before(migration) as database:
        before = State.of(database)
        migration.up.run(database, "the migration")
        after = State.of(database)
    for table in before.rows:
        for column in set(before.columns(table)) - set(after.columns(table)):
            issue = (
                f"it takes {table}.{column} from code that may still be running; "
                "deploy code that does without it, and then merge this by hand"
            )
            raise migration.up.fault(issue, column, table)
    return "every table and column that running code may use is still there"


if __name__ == "__main__":
    report(check)
