//! `db-migration`

use insta::assert_snapshot;

use super::{outcome, write};
use crate::support::{Workshop, tool};

const ROWS: &str =
    "INSERT INTO products VALUES (1, 'tea', 2.5), (2, 'café', 3.125), (3, '', NULL);";
const ADD: &str = "ALTER TABLE products ADD COLUMN price_cents INTEGER;\nUPDATE products SET price_cents = round(price * 100);";
const DROP: &str = "ALTER TABLE products DROP COLUMN price_cents;";
const REBUILD: &str =
    "ALTER TABLE products ADD COLUMN price REAL;\nUPDATE products SET price = price_cents / 100.0;";

fn migrate(shop: &Workshop, [up, down, rows]: [&str; 3]) -> String {
    let files = [
        ("migrations/002_cents.up.sql", up),
        ("migrations/002_cents.down.sql", down),
        ("$MINI_ORK_RUN_DIR/rows.sql", rows),
    ];
    let said = outcome(shop, "db-migration", &files.map(|(path, sql)| write(path, sql)).concat());
    let status = shop.json(&["show", &shop.id()]).1["status"].to_string();
    let version = regex::Regex::new(r"(SQLite|PostgreSQL) [\d.]+").expect("a pattern");
    format!("{status} {}", version.replace_all(&said, "$1"))
}

fn cases(shop: &Workshop) -> String {
    let (replace, undo) =
        (format!("{ADD}\nALTER TABLE products DROP COLUMN price;"), format!("{REBUILD}\n{DROP}"));
    let round_rows = "INSERT INTO products VALUES (1, 'tea', 2.5), (2, 'milk', 1);";
    let outcomes = [
        [ADD, DROP, ROWS],
        [&replace, &undo, ROWS],
        [&replace, &undo, round_rows],
        [&replace, &undo, "INSERT INTO products VALUES (1, 'tea', NULL), (2, 'milk', NULL);"],
        [&format!("{ADD}\nDELETE FROM products WHERE price IS NULL;"), DROP, ROWS],
        [ADD, "SELECT 1;", ROWS],
        [
            "ALTER TABLE products RENAME price TO cost;",
            "ALTER TABLE products RENAME cost TO price;",
            ROWS,
        ],
    ];
    outcomes.map(|case| migrate(shop, case)).join("\n")
}

#[test]
fn a_migration_goes_up_down_and_up_again_on_sqlite() {
    assert_snapshot!(cases(&Workshop::probing("db-migration", "prices-in-cents")), @r#"
    "waiting" PROVEN `verifiers/rehearse.py` fails without the change and passes with it: up, down and up again on SQLite keep all 3 rows. It adds the column price_cents of products. Not checked: other data, locks and time.
    "escalated" REFUTED `verifiers/rehearse.py` exited with 1: migrations/002_cents.down.sql:1: the reversal loses data in products.price: 3.125 comes back as 3.13.
    "escalated" REFUTED `verifiers/rehearse.py` exited with 1: migrations/002_cents.down.sql:1: the reversal loses data in products.price: 2.501234 comes back as 2.5.
    "escalated" REFUTED `verifiers/rehearse.py` exited with 1: the rehearsal needs a row with a value in products.price.
    "escalated" REFUTED `verifiers/rehearse.py` exited with 1: migrations/002_cents.up.sql:1: it loses 1 of 3 rows of products.
    "escalated" REFUTED `verifiers/rehearse.py` exited with 1: migrations/002_cents.down.sql:1: going up and down adds the column price_cents of products.
    "escalated" PROVEN `verifiers/rehearse.py` fails without the change and passes with it: up, down and up again on SQLite keep all 3 rows. It adds the column cost of products, removes the column price of products. Not checked: other data, locks and time.
    "#);
}

#[test]
#[ignore = "needs the tools that `make test-all` installs"]
fn a_migration_goes_up_down_and_up_again_on_postgresql() {
    let shop = Workshop::probing("db-migration", "prices-in-cents");
    let programs = tool("conda/bin").canonicalize().unwrap();
    shop.safety(&format!("allowed_paths: [{}]", programs.parent().unwrap().display()));
    let settings = format!(
        "env: {{MIGRATION_DIALECT: postgresql, PATH: '{}:/usr/bin:/bin'}}",
        programs.display()
    );
    shop.project.commit(&[(".github/mini-ork.yml", &settings)]);
    assert_snapshot!(cases(&shop), @r#"
    "waiting" PROVEN `verifiers/rehearse.py` fails without the change and passes with it: up, down and up again on PostgreSQL keep all 3 rows. It adds the column price_cents of products. Not checked: other data, locks and time.
    "escalated" REFUTED `verifiers/rehearse.py` exited with 1: migrations/002_cents.down.sql:1: the reversal loses data in products.price: 3.125 comes back as 3.12.
    "escalated" REFUTED `verifiers/rehearse.py` exited with 1: migrations/002_cents.down.sql:1: the reversal loses data in products.price: 2.501234 comes back as 2.5.
    "escalated" REFUTED `verifiers/rehearse.py` exited with 1: the rehearsal needs a row with a value in products.price.
    "escalated" REFUTED `verifiers/rehearse.py` exited with 1: migrations/002_cents.up.sql:1: it loses 1 of 3 rows of products.
    "escalated" REFUTED `verifiers/rehearse.py` exited with 1: migrations/002_cents.down.sql:1: going up and down adds the column price_cents of products.
    "escalated" PROVEN `verifiers/rehearse.py` fails without the change and passes with it: up, down and up again on PostgreSQL keep all 3 rows. It adds the column cost of products, removes the column price of products. Not checked: other data, locks and time.
    "#);
}
