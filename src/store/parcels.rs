//! The trees and commits that a run's records name, as files that another machine can use.
//!
//! A run's own repository will not do: it leaves out whatever this machine's mirror happens to have.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result};

use super::{Checkpoint, Entry, Judgement, Overlay, Revision, RunDir, RunId, Store};
use crate::text::patterns;
use crate::workspace::{CommitId, Repo};

/// Within the run directory. Each file is a git pack, named by the tree or commit at its top.
const PARCELS: &str = "workspace/system/parcels";

patterns! {
    TREE = r#""tree":"([0-9a-f]{40,64})""#;
}

impl Checkpoint {
    /// The ids of the trees that it names.
    pub fn trees(&self) -> Vec<String> {
        TREE.captures_iter(&self.output).map(|tree| tree[1].to_owned()).collect()
    }
}

impl Judgement {
    /// The ids of the commit that was judged, and of the tree that was laid over it.
    pub fn objects(&self) -> Vec<String> {
        objects(self.head, self.overlay.as_ref())
    }
}

impl Revision {
    fn objects(&self) -> Vec<String> {
        objects(Some(self.head), self.overlay.as_ref())
    }
}

fn objects(head: Option<CommitId>, overlay: Option<&Overlay>) -> Vec<String> {
    let overlay = overlay.map(|overlay| overlay.tree.to_string());
    head.map(|head| head.to_string()).into_iter().chain(overlay).collect()
}

impl Store {
    /// Adds to `repo` what the parcels of `root` and its children hold. Says whether they have any.
    pub async fn unpack_parcels(&self, root: &RunId, repo: &Repo) -> Result<bool> {
        let mut has_any = false;
        for run in self.descendants(root).await?.iter().chain([root]) {
            let dir = RunDir::of(&self.home, run).path().join(PARCELS);
            for parcel in fs::read_dir(dir).into_iter().flatten() {
                let parcel = parcel?;
                has_any = true;
                // Anything else is a draft that a crash has left.
                if let Ok(id) = parcel.file_name().to_string_lossy().parse()
                    && !repo.has_tree(id)?
                {
                    let unpacked = repo.unpack(&fs::read(parcel.path())?);
                    unpacked.with_context(|| format!("unpacking {}", parcel.path().display()))?;
                }
            }
        }
        Ok(has_any)
    }

    /// Gives `target` a parcel for each thing that `run` has recorded, or is about to in `entries`.
    pub(super) async fn write_parcels(
        &self,
        run: &RunId,
        entries: &[Entry<'_>],
        target: &RunDir,
    ) -> Result<()> {
        let run = self.run(run).await?;
        let mut ids = BTreeSet::new();
        ids.extend(self.checkpoints(&run.id).await?.iter().flat_map(Checkpoint::trees));
        ids.extend(run.judgement.iter().flat_map(Judgement::objects));
        ids.extend(self.latest_revision(&run.id).await?.iter().flat_map(Revision::objects));
        ids.extend(entries.iter().flat_map(|entry| match entry {
            Entry::Checkpoint(checkpoint) => checkpoint.trees(),
            Entry::Judgement(judgement) => judgement.objects(),
            Entry::Revision(revision) => revision.objects(),
            _ => Vec::new(),
        }));
        ids.retain(|id| !target.path().join(PARCELS).join(id).exists());
        if ids.is_empty() {
            return Ok(());
        }
        // Children work in the repository of the run at their top.
        let root = match &run.request.lineage {
            Some(lineage) => self.run(&lineage.root).await?,
            None => run,
        };
        let objects = RunDir::of(&self.home, &root.id).objects();
        if !objects.join("HEAD").exists() {
            return Ok(());
        }
        let (repo, base) = (Repo::open(&objects)?, root.request.base);
        for id in ids {
            if repo.has(base)? && repo.has_tree(id.parse()?)? {
                let pack = repo.pack(base, std::slice::from_ref(&id))?;
                target.put(&format!("{PARCELS}/{id}"), &pack, false)?;
            }
        }
        Ok(())
    }
}
