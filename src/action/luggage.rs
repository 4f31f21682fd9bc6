//! What a run needs on the next runner beside its rows: its trees, and the files that nodes hand on.
//!
//! A ref is as public as its repository. So a round's edits travel only once they have passed the
//! scope gate, which is what looks for secrets. A node whose edits stay behind is run again.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use super::state::Files;
use crate::bot::Place;
use crate::event::Event;
use crate::store::{Judgement, Output, Point, RunDir, RunId};
use crate::verdict::{GateKind, Outcome};

const PACK: &str = ".pack";
/// Between a run's id and a file's path, in which it stands for `/` too.
const SEPARATOR: &str = "|";
const MAX_FILE_BYTES: usize = 1 << 20;

/// The part of a node's checkpoint that names files.
#[derive(Deserialize)]
struct Made {
    #[serde(default)]
    outputs: Vec<Output>,
}

pub async fn pack(place: &Place) -> Result<Files> {
    let (store, mut files) = (&place.store, Files::new());
    for root in store.issue_run_ids().await? {
        let run = store.run(&root).await?;
        if run.status.is_final() {
            continue;
        }
        let mut ids = Vec::new();
        for id in store.descendants(&root).await?.iter().chain([&root]) {
            ids.extend(pack_nodes(place, id, &mut files).await?);
        }
        ids.extend(
            run.judgement.filter(Judgement::may_be_shown).iter().flat_map(Judgement::objects),
        );
        if !ids.is_empty() {
            let branch = format!("refs/heads/{}", store.issue_run(&root).await?.base_branch);
            place.obtain(run.request.base, &branch).await?;
            files.insert(
                format!("{root}{PACK}"),
                place.objects_of(&root)?.pack(run.request.base, &ids)?,
            );
        }
    }
    Ok(files)
}

/// Adds the files of a run's nodes to `files`, and returns the ids of their trees.
async fn pack_nodes(place: &Place, run: &RunId, files: &mut Files) -> Result<Vec<String>> {
    let mut has_passed = BTreeMap::new();
    for event in place.store.events(run).await? {
        if let Event::Gate { round, gate } = event
            && gate.kind == GateKind::Scope
        {
            *has_passed.entry(round).or_insert(true) &= gate.outcome == Outcome::Passed;
        }
    }
    let (mut trees, mut paths) = (Vec::new(), vec![RunDir::PLAN.to_owned()]);
    for checkpoint in place.store.checkpoints(run).await? {
        let Point::Node(node) = &checkpoint.point else { continue };
        let own = checkpoint.trees();
        if own.is_empty() || has_passed.get(&node.round) == Some(&true) {
            let Made { outputs } = serde_json::from_str(&checkpoint.output)?;
            paths.extend(outputs.into_iter().map(|output| output.file));
            trees.extend(own);
        }
    }
    let dir = RunDir::of(&place.home, run);
    for path in paths.iter().filter(|path| RunDir::holds(path) && !path.contains(SEPARATOR)) {
        let content =
            std::fs::read(dir.path().join(path)).ok().filter(|it| it.len() <= MAX_FILE_BYTES);
        let name = format!("{run}{SEPARATOR}{}", path.replace('/', SEPARATOR));
        files.extend(content.map(|content| (name, content)));
    }
    Ok(trees)
}

pub fn unpack(place: &Place, files: &Files) -> Result<()> {
    for (name, content) in files {
        if let Some((run, path)) = name.split_once(SEPARATOR) {
            let path = path.replace(SEPARATOR, "/");
            anyhow::ensure!(RunDir::holds(&path), "the state has a file at {path}");
            RunDir::of(&place.home, &run.parse()?).jot(&path, content)?;
        } else if let Some(run) = name.strip_suffix(PACK) {
            place.objects_of(&run.parse()?)?.unpack(content)?;
        }
    }
    Ok(())
}
