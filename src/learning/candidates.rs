//! From a run's patterns to amendments that may be worth a benchmark. Proposing them is free.

use anyhow::Result;

use super::teach::is_pattern;
use crate::config::Agents;
use crate::recipe::{Amendment, Ask, Recipe, Role};
use crate::store::{Lesson, Memory, Namespace, RunId, Version, VersionStatus};
use crate::text::digest;

/// Records a candidate for each remedy of each pattern that `run` has added to.
pub async fn propose(
    memory: Memory<'_>,
    run: &RunId,
    recipe: &Recipe,
    agents: &Agents,
) -> Result<()> {
    for pattern in memory.taught_by(run).await?.iter().filter(|lesson| is_pattern(lesson)) {
        for amendment in remedies(pattern, recipe, agents) {
            // A pattern's wording changes from run to run, which must not make its remedy a new one.
            let identity = match &amendment {
                Amendment::Prompt { node, .. } => format!("{node} {}", pattern.id),
                other => other.to_string(),
            };
            let version = Version {
                pattern: Some(pattern.id.clone()),
                run: Some(run.clone()),
                reason: format!("The lesson {} has come up in {} runs.", pattern.id, pattern.seen),
                ..candidate(&recipe.name, amendment, &identity)
            };
            memory.propose(&version).await?;
        }
    }
    Ok(())
}

/// The same edits make the same candidate.
pub fn by_hand(recipe: &str, amendment: Amendment) -> Result<Version> {
    let identity = serde_json::to_string(&amendment)?;
    Ok(candidate(recipe, amendment, &identity))
}

fn candidate(recipe: &str, amendment: Amendment, identity: &str) -> Version {
    Version {
        id: format!("{:.8}", digest(format!("{recipe} {identity}"))),
        recipe: recipe.to_owned(),
        amendment,
        pattern: None,
        run: None,
        status: VersionStatus::Candidate,
        reason: "A person proposed it.".to_owned(),
        recipe_digest: String::new(),
    }
}

/// Advice is the cheapest remedy. For a failure there are dearer ones too.
fn remedies(pattern: &Lesson, recipe: &Recipe, agents: &Agents) -> Vec<Amendment> {
    let target = recipe.graph.nodes().find(|node| node.name == pattern.node);
    let Some(Role::Implementer(ask)) = target.map(|node| &node.role) else { return Vec::new() };
    let node = || pattern.node.clone();
    let advice = Amendment::Prompt { node: node(), advice: pattern.wording() };
    match pattern.namespace {
        Namespace::Failure => {
            let research = Amendment::Research { node: node(), focus: pattern.text.clone() };
            let lanes = other_lanes(ask, agents).map(|lane| Amendment::Lane { node: node(), lane });
            [advice, research].into_iter().chain(lanes).collect()
        }
        Namespace::Recovery => vec![advice],
        _ => Vec::new(),
    }
}

/// One of the operator's lanes for each provider that routing cannot reach from this one.
fn other_lanes(ask: &Ask, agents: &Agents) -> impl Iterator<Item = String> {
    let providers = |lane| agents.chain(lane).unwrap_or_default().into_iter().map(|(name, _)| name);
    let mut reached: Vec<_> = providers(&ask.lane).collect();
    let mut lanes = Vec::new();
    for lane in agents.lanes().filter(|_| !agents.is_pinned(&ask.lane)) {
        if let Some(first) = providers(lane).next().filter(|first| !reached.contains(first)) {
            reached.push(first);
            lanes.push(lane.to_owned());
        }
    }
    lanes.into_iter()
}
