//! Which recipe a run follows.

use insta::assert_snapshot;

use super::simple;
use crate::support::Workshop;

fn choice(shop: &Workshop, kickoff: &str) -> String {
    shop.project.write_outside("kickoff.md", kickoff);
    let preview = shop.json(&["run", "--dry-run", "../kickoff.md"]).1;
    format!("{} {} {}", preview["recipe"], preview["approvals"], preview["classification"])
}

#[test]
fn the_choice_and_its_confidence_are_recorded_also_when_it_is_forced() {
    let shop = Workshop::new(&simple(""));
    shop.file("task_class.yaml", "matches: {keywords: [finish, state]}");
    let chosen = shop.json(&["run", "../kickoff.md"]).1;
    shop.project.write_outside("kickoff.md", "A crash.");
    shop.run();
    let forced = shop.json(&["show", &shop.id()]).1;
    assert_snapshot!(format!("{} {}\n{}", chosen["recipe"], chosen["classification"], forced["classification"]), @r#"
    "own" {"confidence":0.75,"forced":false,"reason":"the kickoff matches finish, state"}
    {"confidence":0.0,"forced":true,"reason":"it was named, though the kickoff matches code-fix"}
    "#);
}

#[test]
fn the_operators_task_class_decides_what_matches_and_can_only_tighten() {
    let shop = Workshop::new(&simple(""));
    shop.file("task_class.yaml", "{risk_class: high, matches: [alpha]}");
    let before = [choice(&shop, "Alpha"), choice(&shop, "Beta")];
    shop.project.write_outside(
        "home/config/task_classes/own.yaml",
        "\u{feff}name: own\r\nrisk_class: low\r\nmatches:\r\n  regex: ['^beta']\r\n",
    );
    shop.project.write_outside("home/config/task_classes/code_fix.yaml", "risk_class: critical");
    assert_snapshot!([before, [choice(&shop, "Alpha"), choice(&shop, "Beta")]].concat().join("\n"), @r#"
    "own" 1 {"confidence":0.5,"forced":false,"reason":"the kickoff matches alpha"}
    "code-fix" 0 {"confidence":0.0,"forced":false,"reason":"no task class is above the threshold, so it is the default"}
    "code-fix" 2 {"confidence":0.0,"forced":false,"reason":"no task class is above the threshold, so it is the default"}
    "own" 1 {"confidence":0.66,"forced":false,"reason":"the kickoff matches /^beta/"}
    "#);
}

#[test]
fn a_broken_recipe_does_not_stop_the_others() {
    let shop = Workshop::new(&simple(""));
    shop.file("task_class.yaml", "matches: 3");
    let ran = shop.cli(&["run", "--dry-run", "../kickoff.md"]);
    assert!(ran.code == 0 && ran.stderr.contains("passing over the recipe own"), "{}", ran.stderr);
}

#[test]
fn a_kickoff_from_an_issue_form_has_its_scope() {
    let shop = Workshop::new(&simple(""));
    let form = "\u{feff}### What happened?\r\n\r\nIt is open.\r\n\r\n### FILES IN SCOPE\r\n\r\n- [X] `other.txt`\r\n- [ ] `state.txt`\r\n\r\n### Logs\r\n\r\n_No response_";
    shop.project.write_outside("kickoff.md", form);
    assert_eq!(
        shop.run().1["reasons"][0],
        "The patch is refused at state.txt: it is outside the kickoff's scope."
    );
}
