//! A backup is a run home of its own, in SQLite and plain files, whatever it was made from. So
//! restoring one is also how state moves between SQLite and PostgreSQL, or into an object store.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use sqlx::AnyPool;

use super::database::connect;
use super::evidence::write_index;
use super::{Database, Load, RunDir, RunId, Store, now, tables};
use crate::config::Home;
use crate::fault::bad_input;
use crate::workspace::{Links, copy_tree, entries};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// It keeps referring to the evidence in the object store.
    WithoutEvidence,
}

impl Store {
    /// Work may go on meanwhile. Returns the number of runs.
    pub async fn back_up(&self, target: &Home, extent: Extent) -> Result<usize> {
        let dir = target.dir();
        if entries(dir).next().is_some() || dir.starts_with(self.home.dir()) {
            return Err(bad_input!(
                "{} is not empty, or is in the run home; name a new directory",
                dir.display()
            ));
        }
        let private = fs::Permissions::from_mode(0o700);
        let created = fs::create_dir_all(dir).and_then(|()| fs::set_permissions(dir, private));
        created.map_err(|error| bad_input!("cannot create {}: {error}", dir.display()))?;
        // It gets its name last, so that a backup that was cut short is not taken for a whole one.
        let draft = target.database().with_added_extension("partial");
        let copy = connect(&Database::Sqlite(draft.clone()), Load::Runs).await?;
        tables::copy(&tables::tables(&copy).await?, &self.pool, &copy).await?;

        // The files come second, since a checkpoint needs its files and a file needs no checkpoint.
        let runs = runs_in(&copy).await?;
        if extent == Extent::Whole {
            for run in &runs {
                let copied = self.copy_evidence(run, &RunDir::of(target, run)).await;
                copied.with_context(|| format!("copying the evidence of {run}"))?;
            }
            sqlx::query("DELETE FROM evidence_indexes").execute(&copy).await?;
        }
        copy.close().await;
        copy_settings(&self.home, target)?;
        rustix::fs::syncfs(fs::File::open(dir)?)?;
        fs::rename(draft, target.database())?;
        Ok(runs.len())
    }

    /// Fills an empty database, and leaves the backup as it is. Returns the number of runs.
    pub async fn restore_backup(&self, source: &Home) -> Result<usize> {
        // Opening it migrates it, so that is done to a copy.
        let scratch = tempfile::tempdir_in(self.home.dir())?;
        let file = scratch.path().join("backup.db");
        fs::copy(source.database(), &file).map_err(|error| {
            let dir = source.dir().display();
            bad_input!("{dir} is not a whole backup, since its state.db cannot be read: {error}")
        })?;
        let copy = connect(&Database::Sqlite(file), Load::Runs).await?;
        let tables = tables::tables(&copy).await?;
        if let Some(table) = tables::first_in_use(&tables, &self.pool).await? {
            return Err(bad_input!(
                "the database is in use ({table} has rows); restore into a new run home or an empty database"
            ));
        }
        let runs = runs_in(&copy).await?;
        for run in runs.iter().filter(|run| RunDir::of(source, run).path().exists()) {
            let (from, to) = (RunDir::of(source, run), RunDir::of(&self.home, run));
            copy_tree(from.path(), to.path(), &[], Links::Skip)?;
            if let Some(archive) = &self.archive
                && let Some(index) = self.upload(archive, run).await?
            {
                write_index(&mut *copy.acquire().await?, run, &index).await?;
            }
        }
        copy_settings(source, &self.home)?;
        for free in [
            "UPDATE task_runs SET holder = NULL, due_at = $1 WHERE due_at IS NOT NULL AND holder IS NOT NULL",
            "UPDATE webhooks SET holder = NULL, due_at = $1 WHERE due_at IS NOT NULL AND holder IS NOT NULL",
        ] {
            sqlx::query(free).bind(now()).execute(&copy).await?;
        }
        tables::copy(&tables, &copy, &self.pool).await?;
        copy.close().await;
        Ok(runs.len())
    }

    async fn copy_evidence(&self, run: &RunId, target: &RunDir) -> Result<()> {
        let own = RunDir::of(&self.home, run);
        if own.path().exists() {
            copy_tree(own.path(), target.path(), &[own.scratch()], Links::Skip)?;
        }
        self.files_of(run).await?.copy_to(target).await?;
        // The mirrors are left behind, and the run's own repository borrows from them.
        self.write_parcels(run, &[], target).await
    }
}

/// Those that still have their evidence.
pub(super) async fn runs_in(database: &AnyPool) -> Result<Vec<RunId>> {
    let ids =
        sqlx::query_scalar::<_, String>("SELECT id FROM task_runs WHERE collected_at IS NULL");
    ids.fetch_all(database).await?.iter().map(|id| id.parse()).collect()
}

/// What `to` has already stays.
fn copy_settings(from: &Home, to: &Home) -> Result<()> {
    let copy = |from: &Path, to: &Path| {
        if from.exists() && !to.exists() { copy_tree(from, to, &[], Links::Follow) } else { Ok(()) }
    };
    Home::SETTINGS.iter().try_for_each(|name| copy(&from.dir().join(name), &to.dir().join(name)))
}
