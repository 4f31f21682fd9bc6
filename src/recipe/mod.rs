//! Recipes: which nodes a run has, in what order, and what happens when a check fails.

mod files;
mod graph;
mod node;

use anyhow::Result;
use include_dir::{Dir, include_dir};

pub use self::graph::{Edge, Graph, Retry};
pub use self::node::{Builtin, Node, NodeType, Prompt, Role};
use crate::config::Warning;
use crate::fault::bad_input;
use crate::verdict::Need;

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/recipes");

#[derive(Debug, Clone)]
pub struct Recipe {
    pub name: String,
    pub graph: Graph,
}

impl Recipe {
    /// What runs when no recipe is named.
    pub const DEFAULT: &str = "code-fix";
    /// The name recorded for a run that only judges someone's change.
    pub const CERTIFY: &str = "certify";

    /// A recipe that works on a kickoff.
    pub fn built_in(name: &str, warnings: &mut Vec<Warning>) -> Result<Self> {
        if BUILT_IN.get_dir(name).is_none_or(|dir| dir.path().components().count() != 1) {
            let names: Vec<_> = BUILT_IN.dirs().map(|dir| dir.path().to_string_lossy()).collect();
            return Err(bad_input!(
                "there is no recipe `{name}`; choose from: {}",
                names.join(", ")
            ));
        }
        let read = |path: &str| {
            BUILT_IN.get_file(format!("{name}/{path}"))?.contents_utf8().map(str::to_owned)
        };
        files::load(name, &read, warnings)
    }

    /// The recipe of a recorded run.
    pub fn recorded(name: &str) -> Result<Self> {
        if name != Self::CERTIFY {
            return Self::built_in(name, &mut Vec::new());
        }
        let tests = Node {
            name: "tests".to_owned(),
            role: Role::Verifier(Builtin::Tests),
            need: Need::Required,
        };
        Ok(Self { name: name.to_owned(), graph: Graph::new(name, vec![tests], &[])? })
    }

    pub fn lanes(&self) -> impl Iterator<Item = &str> {
        self.graph.nodes().filter_map(|node| Some(node.role.prompt()?.lane.as_str()))
    }

    pub fn runs_tests(&self) -> bool {
        self.graph.nodes().any(|node| matches!(node.role, Role::Verifier(Builtin::Tests)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_of_every_built_in_recipe_has_an_effect() {
        let mut warnings = Vec::new();
        for dir in BUILT_IN.dirs() {
            Recipe::built_in(dir.path().to_str().unwrap(), &mut warnings).unwrap();
        }
        assert_eq!(warnings, [""; 0]);
    }

    #[test]
    fn an_unknown_recipe_lists_the_known_ones() {
        let error = Recipe::built_in("code-fix/prompts", &mut Vec::new()).unwrap_err();
        assert_eq!(
            error.to_string(),
            "there is no recipe `code-fix/prompts`; choose from: code-fix"
        );
    }
}
