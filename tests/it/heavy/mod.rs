//! Judging with runners, package managers and servers that `.ci/install-runners` installs.

mod act;
mod agents;
mod go;
mod node;
mod python;
mod rust;

use crate::proof::{Case, Files};
use crate::support::tool;

/// A repository whose user has the tools in `dir` on `PATH`.
fn with_tools(dir: &str, base: Files<'_>) -> Case {
    let case = Case { tools: vec![tool(dir)], ..Case::new(base) };
    case.project.write(&[(".git/info/exclude", "node_modules\n.venv\n*.egg-info\n__pycache__\n")]);
    case
}

/// Runs a shell command in the checkout, as its user would.
fn as_user(case: &Case, script: &str) {
    let mut shell = crate::support::isolated("/bin/sh", &case.project.outside(""));
    let output = shell
        .env("PATH", case.search_path())
        .current_dir(&case.project.dir)
        .args(["-c", script])
        .output();
    let output = output.expect("a shell");
    assert!(output.status.success(), "{script}: {output:?}");
}
