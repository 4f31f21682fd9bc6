//! The built-in task classes, on model-written and model-labelled issues that they were not learned from.

use std::path::Path;

use mini_ork::recipe::{Bundle, classify};
use serde_json::Value;

fn choose(kickoff: &str) -> String {
    classify(&[], kickoff, None).0
}

#[test]
fn nine_in_ten_issues_get_the_right_recipe() {
    let issues = include_str!("issues.jsonl");
    let misses = issues.lines().filter_map(|line| {
        let issue: Value = serde_json::from_str(line).unwrap();
        let text = |key: &str| issue[key].as_str().unwrap().to_owned();
        let chosen = choose(&format!("# {}\n\n{}", text("title"), text("body")));
        (chosen != text("recipe"))
            .then(|| format!("{chosen}, not {}: {}", text("recipe"), text("title")))
    });
    let misses: Vec<_> = misses.collect();
    assert!(misses.len() * 10 <= issues.lines().count(), "{misses:#?}");
}

#[test]
fn each_example_kickoff_gets_its_own_recipe() {
    for name in Bundle::built_in_names() {
        let example = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(format!("recipes/{name}/example-kickoff.md"));
        assert_eq!(choose(&std::fs::read_to_string(example).unwrap()), name);
    }
}
