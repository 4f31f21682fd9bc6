//! Choosing the lessons that each role gets.

use std::collections::HashSet;

use anyhow::Result;

use super::teach::{has_faded, is_pattern, recipe_for};
use super::words;
use crate::recipe::{NodeType, Recipe};
use crate::store::Namespace::{Artifact, Failure, Recovery, Task, UserPreference};
use crate::store::{Given, Lesson, Memory, Namespace, Pack};

/// These bear on any task, so the weightiest have this relevance though they share no word with it.
/// One rare word in common counts 1.
const GENERAL: [(Namespace, f64); 3] = [(UserPreference, 1.0), (Failure, 0.2), (Recovery, 0.2)];
const GENERAL_LESSONS: u32 = 12;
/// For the other namespaces. It is more than a few common words come to.
const LEAST_RELEVANCE: f64 = 0.35;
/// Fewer than any tokenizer needs for prose, so that a budget errs on the safe side.
const BYTES_PER_TOKEN: usize = 3;
/// For a lesson's id and namespace in the prompt.
const LABEL_TOKENS: usize = 12;

fn namespaces(role: NodeType) -> &'static [Namespace] {
    match role {
        NodeType::Researcher => &[Task, Artifact, Failure, Recovery],
        NodeType::Implementer => &[UserPreference, Failure, Recovery, Artifact],
        NodeType::Reflector => &[Failure, Recovery],
        NodeType::Planner | NodeType::Reviewer => &[],
    }
}

/// A pack of at most `max_tokens` for each role that has something to be told.
pub async fn assemble(
    memory: Memory<'_>,
    recipe: &Recipe,
    kickoff: &str,
    max_tokens: usize,
) -> Result<Vec<Pack>> {
    if max_tokens == 0 || !memory.has_lessons().await? {
        return Ok(Vec::new());
    }
    let ranked = rank(memory, &recipe.name, kickoff).await?;
    let learners: Vec<_> = recipe.learners().into_iter().map(|id| &recipe.graph[id]).collect();
    let pack = |role| {
        let own =
            learners.iter().filter(|node| node.role.ask().is_some_and(|ask| ask.part == role));
        let nodes = own.map(|node| node.name.clone()).collect();
        Pack { role, nodes, lessons: fill(&ranked, role, max_tokens) }
    };
    let packs = [NodeType::Researcher, NodeType::Implementer, NodeType::Reflector].map(pack);
    Ok(packs
        .into_iter()
        .filter(|pack| !pack.nodes.is_empty() && !pack.lessons.is_empty())
        .collect())
}

/// By relevance times weight, the best first.
async fn rank(memory: Memory<'_>, recipe: &str, kickoff: &str) -> Result<Vec<Lesson>> {
    let mut found = memory.matching(&words::terms(kickoff)).await?;
    for (namespace, _) in GENERAL {
        let weightiest =
            memory.weightiest(namespace, recipe_for(namespace, recipe), GENERAL_LESSONS);
        found.extend(weightiest.await?.into_iter().map(|lesson| (lesson, 0.0)));
    }
    let mut ids = HashSet::new();
    let scored = found.into_iter().filter_map(|(lesson, shared)| {
        let general = GENERAL.iter().find(|(namespace, _)| *namespace == lesson.namespace);
        let relevance = shared + general.map_or(0.0, |(_, relevance)| *relevance);
        let applies = lesson.recipe == recipe_for(lesson.namespace, recipe) && !has_faded(&lesson);
        (applies
            && (general.is_some() || shared >= LEAST_RELEVANCE)
            && ids.insert(lesson.id.clone()))
        .then_some((relevance * lesson.weight, lesson))
    });
    let mut scored: Vec<_> = scored.collect();
    scored.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    Ok(scored.into_iter().map(|(_, lesson)| lesson).collect())
}

fn fill(ranked: &[Lesson], role: NodeType, mut tokens_left: usize) -> Vec<Given> {
    let mut given = Vec::new();
    for lesson in ranked.iter().filter(|lesson| namespaces(role).contains(&lesson.namespace)) {
        let repeats =
            if is_pattern(lesson) { format!(" (in {} runs)", lesson.seen) } else { String::new() };
        let text = lesson.wording() + &repeats;
        let tokens = text.len().div_ceil(BYTES_PER_TOKEN) + LABEL_TOKENS;
        if let Some(left) = tokens_left.checked_sub(tokens) {
            tokens_left = left;
            let Lesson { id, namespace, run, .. } = lesson.clone();
            given.push(Given { id, namespace, text, run });
        }
    }
    given
}
