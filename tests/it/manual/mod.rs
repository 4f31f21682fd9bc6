//! The manual says what the program does.

mod generated;
mod slips;

use std::fs;
use std::path::Path;
use std::process::Command;

use mini_ork::proof::prose::examples::{Examples, Marking};
use mini_ork::proof::prose::links;
use mini_ork::workspace::Checkout;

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

#[test]
fn every_link_and_anchor_leads_somewhere() {
    let copy = Project::new(&[("empty", "")]);
    let entries = fs::read_dir(env!("CARGO_MANIFEST_DIR")).unwrap().map(|it| it.unwrap().path());
    let sources = entries.filter(|path| !path.ends_with("target") && !path.ends_with(".git"));
    assert_eq!(Ran::of(Command::new("cp").arg("-r").args(sources).arg(&copy.dir)).code, 0);
    copy.commit(&[]);
    let checkout = Checkout::discover(&copy.dir).unwrap();
    let tree = |revision| checkout.repo().tree_of(checkout.resolve(revision).unwrap()).unwrap();

    let gate = links::judge(checkout.repo(), tree("HEAD~"), tree("HEAD")).unwrap();

    assert_eq!(gate.findings.iter().map(ToString::to_string).collect::<Vec<_>>(), [""; 0]);
}
