//! How the recipes' own scripts read kickoffs, shell and SQL. Each is run alone, which is quick.

use std::path::Path;
use std::process::Command;

use crate::support::{Project, Ran};

/// Whether `script` passes on `files`, of which the patch adds the first `added`.
fn passes(script: &str, kickoff: &str, files: &[(&str, &str)], added: usize) -> bool {
    let project = Project::new(files);
    let changes: Vec<_> = files[..added].iter().map(|(path, _)| format!("A\t{path}\n")).collect();
    project.write_outside("rows/rows.sql", "INSERT INTO u (id, e) VALUES (1, 'a'), (2, 'b');");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("recipes").join(script);
    let mut python = Command::new("python3");
    python.arg("-B").arg(script).current_dir(&project.dir).env_clear().envs([
        ("PATH", "/usr/local/bin:/usr/bin:/bin".into()),
        ("MINI_ORK_KICKOFF_PATH", project.write_outside("kickoff.md", kickoff)),
        ("MINI_ORK_CHANGES_PATH", project.write_outside("changes", &changes.concat())),
        ("MINI_ORK_INPUTS", project.outside("")),
    ]);
    let ran = Ran::of(&mut python);
    assert_eq!(ran.stderr, "");
    ran.code == 0 && ran.json()["pass"] != false && ran.json()["verdict"].is_null()
}

#[test]
fn a_criterion_is_read_the_way_round_that_it_was_meant() {
    for (criterion, good, bad) in [
        ("a.md explains that `--dry-run` does not write files.", "--dry-run", "nothing"),
        ("a.md no longer says that `--old` is needed.", "nothing", "--old"),
        ("a.md says `--color` instead of `--colour`.", "--color", "--color --colour"),
        ("a.md mentions `--force`.", "--force.", "--force-with-lease"),
    ] {
        let kickoff = format!("\u{feff}## Acceptance criteria\r\n\r\n- {criterion}\r\n");
        let holds = |text| passes("docs/verifiers/criteria.py", &kickoff, &[("a.md", text)], 1);
        assert_eq!([good, bad].map(holds), [true, false], "{criterion}");
    }
    let half_mended = [("a.md", "receive"), ("b.md", "recieve")];
    let kickoff = "`recieve` should be `receive` everywhere.";
    assert!(!passes("docs/verifiers/criteria.py", kickoff, &half_mended, 1));
}

#[test]
fn a_length_is_read_as_it_was_meant() {
    for (kickoff, good, bad) in [
        ("Not more than 800 words.", 500, 900),
        ("Don't go over 800 words.", 500, 900),
        ("About 800 words. Over the years it grew.", 700, 1000),
        ("The last one had 2000 words. Keep this under 500 words.", 400, 2000),
    ] {
        let fits = |words| {
            passes("blog-post/gates/shape.py", kickoff, &[("p.md", &"w ".repeat(words))], 1)
        };
        assert_eq!([good, bad].map(fits), [true, false], "{kickoff}");
    }
}

#[test]
fn front_matter_may_be_asked_for_as_a_list() {
    let kickoff = "It needs front matter:\r\n\r\n- title\r\n- `reading_time`\r\n";
    let fits = |keys| {
        let post = format!("---\n{keys}\n---\nWords.");
        passes("blog-post/gates/shape.py", kickoff, &[("p.md", &post)], 1)
    };
    assert_eq!(["title: A\nreading_time: 1", "title: A"].map(fits), [true, false]);
}

#[test]
fn a_runbook_may_use_ordinary_shell_and_cannot_hide_a_step() {
    for (fence, code, is_good) in [
        ("sh read", "grep -c ' # a' r.md; echo \"$(date)\"; ls $(pwd) r.md", true),
        ("sh read", "hosts=(web1 web2); n=$((n + 1)); awk '{print $(NF)}' r.md", true),
        ("sh read", "seq 200000 | head -1", true),
        ("sh read remote", "sudo -u postgres grep 'delete from' r.md", true),
        ("sh read remote", "echo \"$(nosuchprogram)\"", false),
        ("", "rm -rf data", false),
        ("sql", "DROP TABLE x;", false),
    ] {
        let page = format!("# a\n```sh read\nls\n```\n# b\n```{fence}\n{code}\n```\n");
        assert_eq!(
            passes("ops-runbook/verifiers/runbook.py", "", &[("r.md", &page)], 1),
            is_good,
            "{code}"
        );
    }
}

#[test]
fn a_migration_cannot_lose_what_its_authors_rows_do_not_have() {
    const TABLE: &str = "CREATE TABLE u (id INTEGER PRIMARY KEY, e TEXT COLLATE NOCASE);";
    const CHILD: &str = "CREATE TABLE o (uid INT REFERENCES u (id) ON DELETE CASCADE);";
    const REBUILD: &str = "CREATE TABLE n (id INTEGER PRIMARY KEY, e TEXT); \
        INSERT INTO n SELECT id, e FROM u; DROP TABLE u; ALTER TABLE n RENAME TO u;";
    let is_reversible = |schema: &str, up: &str, down: &str| {
        let up = format!("{up} CREATE UNIQUE INDEX i ON u (e);");
        let files = [("m/2.up.sql", up.as_str()), ("m/2.down.sql", down), ("m/1.up.sql", schema)];
        passes("db-migration/verifiers/rehearse.py", "", &files, 2)
    };
    assert!(is_reversible(TABLE, "", "DROP INDEX i;"));
    for up in [
        "DELETE FROM u WHERE id NOT IN (SELECT min(id) FROM u GROUP BY e);",
        "UPDATE u SET e = 'user ' || id WHERE e IS NULL;",
        "UPDATE u SET e = substr(e, 1, 50);",
    ] {
        assert!(!is_reversible(TABLE, up, "DROP INDEX i;"), "{up}");
    }
    assert!(!is_reversible(TABLE, "", REBUILD), "the collation is gone");
    let schema = format!("{} {CHILD}", TABLE.replace(" COLLATE NOCASE", ""));
    assert!(!is_reversible(&schema, REBUILD, "DROP INDEX i;"), "the child's rows would be gone");
}
