//! A run's files, wherever they are.
//!
//! With an [`Archive`], a run directory is a working copy. Its holder uploads what is new before
//! each checkpoint, and then notes it in the run's index, which is fenced like its other writes.
//! The next holder, on whatever machine, starts by making its own directory match the index.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use super::archive::URL;
use super::{Archive, Entry, Lease, Run, RunDir, RunId, Store, json_column};
use crate::text::digest;

const TRANSFERS_AT_ONCE: usize = 8;

/// By path within the run directory.
pub(super) type Index = BTreeMap<String, Indexed>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Indexed {
    sha256: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_executable: bool,
}

/// The evidence of one run, for a reader.
pub struct RunFiles {
    run: RunId,
    dir: RunDir,
    on_disk: BTreeSet<String>,
    index: Index,
    archive: Option<Archive>,
}

impl Store {
    /// What `run` has written so far, on this machine or another.
    pub async fn files_of(&self, run: &RunId) -> Result<RunFiles> {
        let dir = RunDir::of(&self.home, run);
        let (on_disk, index) = (dir.portable_files()?, self.index_of(run).await?);
        Ok(RunFiles { run: run.clone(), dir, on_disk, index, archive: self.archive.clone() })
    }

    /// Brings a run's directory up to date for a person to look at, unless a worker is using it.
    pub async fn bring_copy(&self, run: &Run) -> Result<()> {
        if self.archive.is_none() || run.is_held || run.is_collected {
            return Ok(());
        }
        self.files_of(&run.id).await?.copy_to(&RunDir::of(&self.home, &run.id)).await
    }

    pub(super) async fn index_of(&self, run: &RunId) -> Result<Index> {
        let query = sqlx::query("SELECT files FROM evidence_indexes WHERE run_id = $1");
        let row = query.bind(run.as_str()).fetch_optional(&self.pool).await?;
        row.map_or(Ok(Index::new()), |row| json_column(&row, "files"))
    }

    /// Uploads what the index of `run` lacks. Returns the index as it should now be, if it differs.
    pub(super) async fn upload(&self, archive: &Archive, run: &RunId) -> Result<Option<Index>> {
        let (dir, mut index) = (RunDir::of(&self.home, run), self.index_of(run).await?);
        let (paths, mut has_changed) = (Vec::from_iter(dir.portable_files()?), false);
        for batch in paths.chunks(TRANSFERS_AT_ONCE) {
            let mut uploads = Vec::new();
            for path in batch {
                // A node that is at work may have removed it since it was listed.
                let Some((now, content)) = survey(&dir.path().join(path))? else { continue };
                if index.insert(path.clone(), now.clone()).as_ref() != Some(&now) {
                    uploads.push(async move { archive.put(run, &now.sha256, content).await });
                }
            }
            has_changed |= !try_join_all(uploads).await?.is_empty();
        }
        Ok(has_changed.then_some(index))
    }
}

impl RunFiles {
    /// Sorted, and without the system's own files.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let all: BTreeSet<_> = self.on_disk.iter().chain(self.index.keys()).collect();
        all.into_iter().map(String::as_str).filter(|path| RunDir::holds(path))
    }

    /// `None` for whatever is not among the [`Self::paths`].
    pub async fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let indexed = self.index.get(path);
        if !RunDir::holds(path) || indexed.is_none() && !self.on_disk.contains(path) {
            return Ok(None);
        }
        match (survey(&self.dir.path().join(path))?, indexed) {
            (own, None) => Ok(own.map(|(_, content)| content)),
            (Some((own, content)), Some(indexed)) if own == *indexed => Ok(Some(content)),
            (_, Some(indexed)) => self.download(indexed).await.map(Some),
        }
    }

    /// Gives `target` each indexed file that it lacks, or has another version of.
    pub(super) async fn copy_to(&self, target: &RunDir) -> Result<()> {
        let copy = async |(path, indexed): &(&String, &Indexed)| {
            ensure!(RunDir::encloses(path), "the index of {} has a file at {path}", self.run);
            if survey(&target.path().join(path))?.is_some_and(|(own, _)| own == **indexed) {
                return Ok(());
            }
            target.put(path, &self.download(indexed).await?, indexed.is_executable)
        };
        for batch in Vec::from_iter(&self.index).chunks(TRANSFERS_AT_ONCE) {
            let mut copies = Vec::new();
            copies.extend(batch.iter().map(&copy));
            try_join_all(copies).await?;
        }
        Ok(())
    }

    async fn download(&self, indexed: &Indexed) -> Result<Vec<u8>> {
        self.archive()?.get(&self.run, &indexed.sha256).await
    }

    fn archive(&self) -> Result<&Archive> {
        let unset = || anyhow!("the evidence of {} is in an object store; set {URL}", self.run);
        self.archive.as_ref().ok_or_else(unset)
    }
}

impl Lease {
    /// Makes the directories of the run and its children what their last holder left.
    pub async fn bring_evidence(&mut self) -> Result<()> {
        let store = &self.store;
        drop(store.lock_run_dirs().await?);
        if store.archive.is_none() && store.index_of(&self.run).await?.is_empty() {
            return Ok(());
        }
        for run in store.descendants(&self.run).await?.iter().chain([&self.run]) {
            let files = store.files_of(run).await?;
            // Going on without it would leave the index behind the run.
            files.archive()?;
            files.copy_to(&files.dir).await?;
        }
        self.has_evidence = true;
        Ok(())
    }

    /// Stores whatever `entries` may refer to. A copy that was not brought up to date is never stored.
    pub(super) async fn keep_evidence(&self, entries: &[Entry<'_>]) -> Result<()> {
        let Some(archive) = self.store.archive.as_ref().filter(|_| self.has_evidence) else {
            return Ok(());
        };
        let _only_uploader = self.uploading.lock().await;
        let dir = RunDir::of(&self.store.home, &self.run);
        self.store.write_parcels(&self.run, entries, &dir).await?;
        let Some(index) = self.store.upload(archive, &self.run).await? else { return Ok(()) };
        let mut writing = self.begin().await?;
        write_index(&mut writing, &self.run, &index).await?;
        Ok(writing.commit().await?)
    }
}

pub(super) async fn write_index(
    connection: &mut AnyConnection,
    run: &RunId,
    index: &Index,
) -> Result<()> {
    let upsert = sqlx::query(
        "INSERT INTO evidence_indexes (run_id, files) VALUES ($1, $2)
         ON CONFLICT (run_id) DO UPDATE SET files = $2",
    );
    upsert.bind(run.as_str()).bind(serde_json::to_string(index)?).execute(connection).await?;
    Ok(())
}

/// A file's entry and its content, if it exists.
fn survey(file: &Path) -> Result<Option<(Indexed, Vec<u8>)>> {
    let (metadata, content) = match fs::metadata(file).and_then(|it| Ok((it, fs::read(file)?))) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        read => read.with_context(|| format!("reading {}", file.display()))?,
    };
    let is_executable = metadata.permissions().mode() & 0o100 != 0;
    Ok(Some((Indexed { sha256: digest(&content), is_executable }, content)))
}
