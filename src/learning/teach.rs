//! Adding gradients to memory. One that is nearly a known lesson becomes that lesson.

use anyhow::Result;

use super::words;
use crate::secrets::scrub;
use crate::store::{Lesson, Memory, Namespace, Provenance, RunId, Teaching};
use crate::text::{digest, one_line};

const MAX_TEXT_CHARS: usize = 400;
const MAX_DETAIL_CHARS: usize = 300;
const RUNS_FOR_A_PATTERN: i64 = 2;
/// A lesson that was taught once comes to this after five misses, or after about a year.
const LEAST_WEIGHT: f64 = 0.05;

/// What one run showed, in words.
#[derive(Debug, Clone, PartialEq)]
pub struct Gradient {
    pub namespace: Namespace,
    /// Whose work it is about.
    pub node: String,
    pub agent_version: String,
    /// What would be the same if it happened again.
    pub text: String,
    /// What would not.
    pub detail: String,
}

/// The run behind some gradients.
pub struct Occasion<'a> {
    pub run: &'a RunId,
    pub task: &'a str,
    pub recipe: &'a str,
    /// What the task was about. Its words find the lesson again, and are never part of it.
    pub topic: &'a str,
}

pub fn is_pattern(lesson: &Lesson) -> bool {
    lesson.seen >= RUNS_FOR_A_PATTERN
}

pub fn has_faded(lesson: &Lesson) -> bool {
    lesson.weight < LEAST_WEIGHT
}

/// The recipe that a lesson is kept under. Gates differ between recipes; people and code do not.
pub fn recipe_for(namespace: Namespace, recipe: &str) -> &str {
    if matches!(namespace, Namespace::Failure | Namespace::Recovery) { recipe } else { "" }
}

pub async fn teach(memory: Memory<'_>, occasion: &Occasion<'_>, gradient: &Gradient) -> Result<()> {
    let Gradient { namespace, node, agent_version, .. } = gradient;
    let (text, detail) =
        (inert(&gradient.text, MAX_TEXT_CHARS), inert(&gradient.detail, MAX_DETAIL_CHARS));
    let gist = words::gist(&text).join(" ");
    if gist.is_empty() {
        return Ok(());
    }
    let recipe = recipe_for(*namespace, occasion.recipe);
    let mark = format!("{:.10}", digest(format!("{namespace} {recipe} {gist}")));
    let is_twin = |known: &Lesson| {
        (known.namespace, known.recipe.as_str()) == (*namespace, recipe)
            && words::are_alike(&known.text, &text)
    };
    let known = memory.matching(&words::terms(&text)).await?;
    let twin = known.into_iter().map(|(lesson, _)| lesson).find(is_twin);
    // Its own words go first, or a long kickoff would leave it none to be merged by.
    let own = words::terms(&text).into_iter().take(20);
    let earlier = twin.iter().flat_map(|twin| twin.terms.clone());
    let others = words::terms(&format!("{} {detail}", occasion.topic));
    let teaching = Teaching {
        id: twin.as_ref().map_or(&mark, |twin| &twin.id),
        mark: &mark,
        namespace: *namespace,
        recipe,
        text: &text,
        detail: &detail,
        terms: &words::distinct(own.chain(others).chain(earlier)),
        source: Provenance { run: occasion.run, task: occasion.task, node, agent_version },
    };
    memory.teach(&teaching).await
}

/// One short line with none of our secrets, which cannot close the tag that a prompt puts it in.
fn inert(text: &str, max_chars: usize) -> String {
    one_line(&scrub(text), max_chars).replace("</", "< /")
}
