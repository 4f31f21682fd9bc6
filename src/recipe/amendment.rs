//! Changes that are laid over a recipe's files, which stay as they were written.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Bundle, Node, Recipe, Terms};
use crate::config::yaml;
use crate::fault::bad_input;
use crate::text::one_line;

pub const PROBES: &str = "probes/";
const MAX_FILES_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Amendment {
    /// Standing advice at the end of a node's prompt.
    Prompt {
        node: String,
        advice: String,
    },
    /// A researcher that goes before a node.
    Research {
        node: String,
        focus: String,
    },
    Lane {
        node: String,
        lane: String,
    },
    /// A person's edits, by path. A file with no text is removed.
    Files {
        files: BTreeMap<String, Option<String>>,
    },
}

/// The promoted version that a run follows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Edition {
    pub id: String,
    /// In the order in which they are applied.
    pub amendments: Vec<Amendment>,
}

impl Edition {
    pub fn apply(&self, written: Bundle) -> Result<Bundle> {
        // A person edits the recipe as it is written, so their files go first.
        let (by_hand, learned): (Vec<_>, Vec<_>) =
            self.amendments.iter().partition(|it| matches!(it, Amendment::Files { .. }));
        by_hand
            .into_iter()
            .chain(learned)
            .try_fold(written, |bundle, amendment| amendment.apply(&bundle))
    }
}

impl Amendment {
    /// What `edited` changes in `written`. Probes are the measure, and no part of what is measured.
    pub fn between(written: &Bundle, edited: &Bundle) -> Result<Self> {
        let (place, mut files) = (&edited.place, BTreeMap::new());
        for (path, _) in written.files().chain(edited.files()) {
            if written.get(path) != edited.get(path) && !path.starts_with(PROBES) {
                let text = edited.get(path).map(|content| String::from_utf8(content.to_vec()));
                let text = text.transpose().map_err(|_| {
                    bad_input!("{place}/{path} is not UTF-8, and a candidate can change only text")
                });
                files.insert(path.to_owned(), text?);
            }
        }
        if files.is_empty() {
            return Err(bad_input!(
                "{place} does not differ from the recipe; edit a prompt or the workflow"
            ));
        } else if files.values().flatten().map(String::len).sum::<usize>() > MAX_FILES_BYTES {
            return Err(bad_input!(
                "{place} changes more than the limit of {} KiB",
                MAX_FILES_BYTES >> 10
            ));
        }
        Ok(Self::Files { files })
    }

    fn apply(&self, bundle: &Bundle) -> Result<Bundle> {
        let name = match self {
            Self::Files { files } => return Ok(bundle.with(files.clone())),
            Self::Prompt { node, .. } | Self::Research { node, .. } | Self::Lane { node, .. } => {
                node
            }
        };
        let recipe = Recipe::load(&bundle.place, bundle, &Terms::default(), &mut Vec::new())?;
        let is_gone = || bad_input!("the recipe has no agent `{name}`");
        // The written nodes come first in the graph, in their order.
        let at = recipe.graph.nodes().position(|node| node.name == *name).ok_or_else(is_gone)?;
        let ask =
            recipe.graph.nodes().nth(at).and_then(|it: &Node| it.role.ask()).ok_or_else(is_gone)?;
        let text = String::from_utf8_lossy(bundle.get(&recipe.workflow_file).unwrap_or_default());
        let mut workflow: Value = yaml::parse(&recipe.workflow_file, &text, &mut Vec::new())?;
        let written = workflow["nodes"].get_mut(at).ok_or_else(is_gone)?;
        let mut files = BTreeMap::new();
        match self {
            Self::Prompt { advice, .. } => {
                let path = format!("prompts/learned/{name}.md");
                written["prompt_ref"] = json!(path);
                // As a string, so that no advice is read as a template.
                let template = format!(
                    "{}\n\nThis has come up more than once in this repository, so take care over it: {{{{ {} }}}}\n",
                    ask.prompt.template().trim_end(),
                    json!(advice)
                );
                files.insert(path, Some(template));
            }
            Self::Lane { lane, .. } => written["model_lane"] = json!(lane),
            Self::Research { focus, .. } => {
                let scout = format!("{name}-research");
                let description = format!(
                    "Find what `{name}` must know so that this does not happen again: {focus}"
                );
                let node = json!({
                    "name": scout, "type": "researcher", "model_lane": ask.lane,
                    "description": description, "optional": true,
                });
                push(&mut workflow["nodes"], node)?;
                push(&mut workflow["edges"], json!({"from": scout, "to": name}))?;
            }
            Self::Files { .. } => unreachable!("they need no workflow"),
        }
        files.insert(recipe.workflow_file.clone(), Some(format!("{workflow:#}\n")));
        Ok(bundle.with(files))
    }
}

fn push(list: &mut Value, item: Value) -> Result<()> {
    if list.is_null() {
        *list = json!([]);
    }
    list.as_array_mut().context("the workflow's nodes and edges must be lists")?.push(item);
    Ok(())
}

impl fmt::Display for Amendment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Prompt { node, advice } => write!(f, "tell `{node}`: {advice}"),
            Self::Research { node, .. } => write!(f, "put a researcher before `{node}`"),
            Self::Lane { node, lane } => write!(f, "move `{node}` to the lane `{lane}`"),
            Self::Files { files } => {
                let paths: Vec<_> = files.keys().map(String::as_str).collect();
                write!(f, "edit {}", one_line(&paths.join(", "), 200))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::recipe::NodeType;

    fn amended(recipe: &str, amendment: &Amendment) -> Recipe {
        let bundle = amendment.apply(&Bundle::built_in(recipe).unwrap()).unwrap();
        Recipe::load(recipe, &bundle, &Terms::default(), &mut Vec::new()).unwrap()
    }

    #[test]
    fn every_built_in_recipe_takes_each_amendment_with_its_gates_intact() {
        for name in Bundle::built_in_names() {
            let written = Recipe::validate(&Bundle::built_in(name).unwrap()).0.unwrap();
            let learners = written.learners().into_iter().map(|id| &written.graph[id]);
            for node in learners.filter(|node| node.role.edits()) {
                let (node, text) = (|| node.name.clone(), || "x".to_owned());
                for amendment in [
                    Amendment::Prompt { node: node(), advice: text() },
                    Amendment::Research { node: node(), focus: text() },
                    Amendment::Lane { node: node(), lane: text() },
                ] {
                    let weakness = amended(name, &amendment).weakness_beside(&written);
                    assert_eq!(weakness, None, "{name}: {amendment}");
                }
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, ..crate::seeded() })]

        #[test]
        fn advice_stays_text(advice in r#"(\{\{ round \}\}|\{% endraw %\}|\}\}|["'\\é#{%]){1,8}"#) {
            let node = "implementer".to_owned();
            let recipe = amended("code-fix", &Amendment::Prompt { node, advice: advice.clone() });
            let ask = recipe.graph.nodes().filter_map(|node| node.role.ask()).find(|ask| ask.part == NodeType::Implementer);
            prop_assert!(ask.unwrap().prompt.fill(&[].into()).unwrap().trim_end().ends_with(&advice));
        }
    }
}
