//! The files in `deploy/` say nothing that the binary would not understand.

use std::path::Path;

use regex::Regex;

use crate::support::{BINARY, Ran, isolated};

/// The text of every file under `dir`, which is relative to the project.
fn text_of(dir: &str) -> String {
    let files = ignore::Walk::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(dir)).flatten();
    files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect()
}

/// What `pattern` captures in the files of `deploy/`.
pub fn found(pattern: &str) -> Vec<String> {
    let (pattern, text) = (Regex::new(pattern).expect("a pattern"), text_of("deploy"));
    pattern.captures_iter(&text).map(|found| found[1].to_owned()).collect()
}

#[test]
fn each_command_line_gets_as_far_as_asking_for_the_app() {
    let home = tempfile::tempdir().unwrap();
    let lists = found(r#"(\["(?:serve|worker)".*\])"#);
    let mut lines: Vec<_> = lists
        .iter()
        .map(|list| serde_json::from_str::<Vec<String>>(list).unwrap().join(" "))
        .collect();
    lines.extend(
        found(r"ExecStart=\S+ (.*)").iter().map(|line| format!("{line} --listen 0.0.0.0:8080")),
    );
    assert_eq!(lines.len(), 7, "{lines:#?}");

    for line in lines {
        let here = line.replace("0.0.0.0:8080", "127.0.0.1:0").replace("/etc/mini-ork", ".");
        let mut command = isolated(BINARY, home.path());
        command.current_dir(home.path()).env("MINI_ORK_APP_ID", "1").args(here.split(' '));
        let refusal = Ran::of(&mut command).refusal();
        assert!(refusal.starts_with("error: set MINI_ORK_PRIVATE_KEY_FILE"), "{line}: {refusal}");
    }
}

#[test]
fn each_variable_is_one_that_is_read() {
    let (names, source) = (found(r"\b(MINI_ORK_[A-Z_]+)"), text_of("src"));
    assert_ne!(names, [""; 0]);
    for name in names {
        assert!(source.contains(&format!("\"{name}\"")), "{name}");
    }
}
