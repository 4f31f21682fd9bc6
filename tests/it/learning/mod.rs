//! What runs learn from each other, with scripted agents.

mod github;
mod improve;
mod memory;
mod postgres;
mod routing;
mod store;

use crate::support::{Workshop, redacted};

const WORKFLOW: &str = "nodes:
  - {name: worker, type: implementer}
  - {name: done, type: verifier, verifier_ref: done.sh}
edges: [{from: worker, to: done}]";
const DONE: &str =
    "grep -qx done state.txt || { echo 'The state must be in lower case.'; exit 1; }";

/// A recipe whose implementer runs `commands`, and whose verifier says what is wrong.
fn shop(commands: &str) -> Workshop {
    let shop = Workshop::new(WORKFLOW);
    shop.file("done.sh", DONE);
    shop.agent(&format!("worker:*) {commands} ;;"));
    shop
}

/// What a command prints, without the ids of lessons and versions.
fn said(shop: &Workshop, args: &[&str]) -> String {
    let ran = shop.cli(args);
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    without_ids(&ran.stdout)
}

fn without_ids(text: &str) -> String {
    let ids = regex::Regex::new(r"\b[0-9a-f]{8}([0-9a-f]{2})?\b").expect("a valid pattern");
    ids.replace_all(&redacted(text.trim_end()), "[id]").into_owned()
}

/// The lessons in the prompt that `node` got in the latest run, sorted, since equals may come in any order.
fn lessons_of(shop: &Workshop, node: &str) -> String {
    let prompt = shop.read(&format!("nodes/{node}/round-1/prompt.md"));
    let lessons =
        prompt.split_once("<lessons>\n").and_then(|(_, rest)| rest.split_once("</lessons>"));
    let lessons = without_ids(lessons.map_or("", |(lessons, _)| lessons));
    let mut lines: Vec<_> = lessons.lines().collect();
    lines.sort_unstable();
    lines.join("\n")
}
