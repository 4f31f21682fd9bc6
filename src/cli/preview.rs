//! `mini-ork run --dry-run`

use std::collections::HashMap;

use anyhow::Result;
use serde_json::json;

use super::records::PlaceArgs;
use super::terminal::table;
use crate::door::exit::Exit;
use crate::recipe::{Classification, DrawnEdge, DrawnNode, Link, Recipe, Selection};
use crate::text::{count, one_line};

pub fn print(
    place: &PlaceArgs,
    recipe: &Recipe,
    selection: &Selection,
    format: fn(&Recipe, &Selection) -> String,
) -> Result<Exit> {
    let graph = recipe.graph.drawing();
    let object = json!({
        "recipe": recipe.name,
        "classification": selection.classification,
        "approvals": recipe.policy.approvals,
        "mermaid": graph.mermaid(),
        "nodes": graph.nodes,
        "edges": graph.edges,
    });
    place.print(&object, || Ok(format(recipe, selection)))?;
    Ok(Exit::Done)
}

pub fn mermaid(recipe: &Recipe, _: &Selection) -> String {
    recipe.graph.drawing().mermaid()
}

pub fn text(recipe: &Recipe, selection: &Selection) -> String {
    let graph = recipe.graph.drawing();
    let (mut after, mut on_failure) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for DrawnEdge { from, to, link } in graph.edges {
        match link {
            Link::DependsOn => after.entry(to).or_default().push(from.to_owned()),
            Link::Retries { max_rounds } => {
                on_failure
                    .entry(from)
                    .or_default()
                    .push(format!("back to {to} for {}", count(max_rounds as usize, "round")));
            }
            Link::EscalatesTo => on_failure.entry(from).or_default().push(format!("on to {to}")),
        }
    }
    let rows = graph.nodes.into_iter().map(|DrawnNode { name, kind, by, .. }| {
        let list =
            |of: &HashMap<&str, Vec<String>>| of.get(name).map_or_default(|names| names.join(", "));
        [name.to_owned(), kind, by, list(&after), list(&on_failure)]
    });
    let Classification { confidence, reason, .. } = &selection.classification;
    let mut lines =
        vec![format!("{} (confidence {confidence:.2}): {}", recipe.name, one_line(reason, 300))];
    lines.extend(recipe.description.as_ref().map(|description| one_line(description, 300)));
    lines.push(format!("\n{}", table(["NODE", "TYPE", "BY", "AFTER", "ON FAILURE"], rows)));
    if recipe.policy.approvals > 0 {
        lines.push(format!(
            "\nThe delivery waits for {}.",
            count(recipe.policy.approvals, "approval")
        ));
    }
    lines.join("\n")
}
