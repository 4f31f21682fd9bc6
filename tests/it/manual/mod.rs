//! The manual says what the program does.

mod generated;

use std::path::Path;

use mini_ork::proof::prose::examples::{Examples, Marking};

use crate::support::{BINARY, Project, Ran, isolated};

#[test]
fn the_quick_start_ends_vacuous_and_then_proven() {
    let user = Project::new(&[]);
    user.write_outside(".gitconfig", "[user]\nname = A\nemail = a@example.invalid\n");
    let page = include_str!("../../../docs/quick-start.md");
    let examples = Examples::in_document(page, Marking::OptIn).runnable;
    let steps = examples.iter().filter_map(|example| example.argv.last());
    let script: Vec<_> = steps.map(|step| format!("{step}echo \"exit $?\"")).collect();
    let bin = Path::new(BINARY).parent().unwrap().display();

    let mut shell = isolated("/bin/sh", &user.outside(""));
    shell
        .current_dir(user.outside(""))
        .arg("-c")
        .arg(format!("PATH={bin}:$PATH\n{}", script.join("\n")));
    let ran = Ran::of(&mut shell);

    let exits: Vec<_> = ran.stdout.lines().filter(|line| line.starts_with("exit ")).collect();
    assert_eq!(exits, ["exit 0", "exit 3", "exit 0"], "{}{}", ran.stdout, ran.stderr);
}
