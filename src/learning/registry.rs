//! Which version of a recipe is in force, and the ways in which people change that.
//!
//! A promotion was measured against the recipe as it was written then. Once that is edited the
//! promotion lapses, and is a candidate again.

use anyhow::Result;

use crate::fault::bad_input;
use crate::recipe::{Bundle, Edition, PROBES, Recipe, Selection};
use crate::store::{Memory, Ruling, Version, VersionStatus};

/// A new probe changes the benchmark, and not the recipe.
pub fn digest_of(written: &Bundle) -> String {
    written.digest(|path| !path.starts_with(PROBES))
}

pub fn is_in_force(version: &Version, digest: &str) -> bool {
    version.status == VersionStatus::Promoted && version.recipe_digest == digest
}

pub fn awaits_benchmark(version: &Version, digest: &str) -> bool {
    matches!(version.status, VersionStatus::Candidate | VersionStatus::Promoted)
        && !is_in_force(version, digest)
}

/// The recipe with all of `versions`, which is named for the last.
pub fn edition<'a>(versions: impl IntoIterator<Item = &'a Version>) -> Option<Edition> {
    let versions: Vec<_> = versions.into_iter().collect();
    let amendments = versions.iter().map(|version| version.amendment.clone()).collect();
    Some(Edition { id: versions.last()?.id.clone(), amendments })
}

/// The recipe that a new run follows: the one that was chosen, in its promoted version.
pub async fn in_force(
    memory: Memory<'_>,
    written: Recipe,
    selection: Selection,
) -> Result<(Recipe, Selection)> {
    let versions = memory.versions(Some(&written.name)).await?;
    let digest = if versions.is_empty() { String::new() } else { digest_of(&written.bundle) };
    let Some(edition) = edition(versions.iter().filter(|it| is_in_force(it, &digest))) else {
        return Ok((written, selection));
    };
    let bundle = edition.apply(written.bundle.clone())?;
    let amended = Recipe::load(&written.name, &bundle, &selection.terms, &mut Vec::new())?;
    // The registry is only rows, which in the Action anyone who can push could write.
    if let Some(weakness) = amended.weakness_beside(&written) {
        let (name, id) = (&written.name, &edition.id);
        return Err(bad_input!(
            "the version {id} of {name} weakens a gate: {weakness}; run `mini-ork versions rollback {id}`"
        ));
    }
    Ok((amended, Selection { edition: Some(edition), ..selection }))
}

/// Withdraws the version `name` and those promoted after it, or a recipe's latest. Returns their ids.
pub async fn roll_back(memory: Memory<'_>, name: &str, actor: &str) -> Result<Vec<String>> {
    let mut promoted = memory.versions(None).await?;
    promoted.retain(|version| version.status == VersionStatus::Promoted);
    let at = promoted.iter().rposition(|version| version.id == name || version.recipe == name);
    let at = at.ok_or_else(|| {
        bad_input!(
            "`{name}` is no promoted version, nor a recipe with one; `mini-ork versions` lists them"
        )
    })?;
    let recipe = &promoted[at].recipe;
    let later = promoted[at..].iter().filter(|version| version.recipe == *recipe);
    let ids: Vec<_> = later.map(|version| version.id.as_str()).collect();
    let (status, reason) = (VersionStatus::RolledBack, &format!("Rolled back by {actor}."));
    memory
        .rule(recipe, &ids, &Ruling { status, reason, recipe_digest: "", actor }, |_| true)
        .await?;
    Ok(ids.into_iter().map(str::to_owned).collect())
}

/// Makes a quarantined or withdrawn version a candidate again. Only a benchmark promotes it.
pub async fn clear(memory: Memory<'_>, id: &str, actor: &str) -> Result<()> {
    let versions = memory.versions(None).await?;
    let version = versions.iter().find(|version| version.id == id);
    let version = version
        .ok_or_else(|| bad_input!("there is no version `{id}`; `mini-ork versions` lists them"))?;
    let is_held = |now: &[Version]| {
        let is_held = |it: &Version| {
            matches!(it.status, VersionStatus::Quarantined | VersionStatus::RolledBack)
        };
        now.iter().any(|version| version.id == id && is_held(version))
    };
    let (status, reason) = (VersionStatus::Candidate, &format!("Cleared by {actor}."));
    let ruling = Ruling { status, reason, recipe_digest: "", actor };
    if memory.rule(&version.recipe, &[id], &ruling, is_held).await? {
        return Ok(());
    }
    Err(bad_input!("{id} is not quarantined or rolled back, so there is nothing to clear"))
}
