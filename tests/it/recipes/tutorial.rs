//! The recipe that docs/recipes.md has a user write.

use insta::assert_snapshot;
use regex::Regex;

use super::{said, write};
use crate::support::Workshop;

#[test]
fn the_tutorials_recipe_is_valid_is_chosen_and_tells_good_work_from_bad() {
    let (shop, page) = (Workshop::new(""), include_str!("../../../docs/recipes.md"));
    let blocks = Regex::new(r"(?s)```\w+ \.mini-ork/(\S+)\n(.*?)```").unwrap();
    for block in blocks.captures_iter(page) {
        shop.project.write_outside(&format!("home/{}", &block[1]), &block[2]);
    }
    shop.safety("");
    shop.project
        .commit(&[("locales/en.json", r#"{"hi": "Hello, {name}"}"#), ("locales/de.json", "{}")]);
    shop.project.write_outside("kickoff.md", "Translate the new messages into German.");
    let validated = shop.cli(&["validate", "translate"]);
    assert_eq!((validated.code, validated.stderr.as_str()), (0, ""));

    let work = [
        write("locales/de.json", r#"{"hi": "Hallo, {name}"}"#),
        write("locales/de.json", r#"{"hi": "Hallo, {Name}"}"#),
        write("locales/en.json", "{}"),
    ];
    let outcomes = work.map(|commands| {
        shop.agent(&format!("translator:*) {commands}\n;;"));
        said(&shop.json(&["run", "../kickoff.md"]).1)
    });
    assert_snapshot!(outcomes.join("\n"), @"
    PROVEN `verifiers/complete.py` fails without the change and passes with it.
    REFUTED `verifiers/complete.py` exited with 1: locales/de.json:1: `hi` is missing, or has other placeholders.
    REFUTED The patch breaks the artifact contract: it changes locales/en.json, and this recipe can verify only locales/{de,es,fr}.json.
    ");
}
