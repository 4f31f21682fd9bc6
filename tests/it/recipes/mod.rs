//! Each built-in recipe on its probe, with its real tools: a good artifact, and plausible bad ones.

mod classifier;
mod code;
mod migration;
mod operations;
mod prose;
mod readings;
mod tutorial;
mod ui;

use crate::support::{Workshop, redacted};

/// Shell commands that write a file.
fn write(path: &str, content: &str) -> String {
    format!(
        "mkdir -p \"$(dirname {path})\"; cat >{path} <<'END'\n{}\nEND\n",
        content.trim_matches('\n')
    )
}

/// The verdict and its reasons, once every implementer has run `commands`.
fn outcome(shop: &Workshop, recipe: &str, commands: &str) -> String {
    shop.agent(&format!("*:implementer:*) {commands}\n;;"));
    said(&shop.json(&["run", recipe, "../kickoff.md"]).1)
}

fn said(report: &serde_json::Value) -> String {
    let reasons =
        report["reasons"].as_array().into_iter().flatten().filter_map(|reason| reason.as_str());
    redacted(&format!(
        "{} {}",
        report["verdict"].as_str().unwrap_or_default(),
        reasons.collect::<Vec<_>>().join(" ")
    ))
}
