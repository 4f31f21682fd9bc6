//! `mini-ork backup` and `restore`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::records::{PlaceArgs, Records};
use crate::config::{Environment, Home};
use crate::door::exit::Exit;
use crate::fault::bad_input;
use crate::store::{Database, Extent, Store};
use crate::text::count;

#[derive(clap::Args)]
pub struct BackUp {
    /// A new or empty directory. It will hold private code and the App's key
    dir: PathBuf,
    /// Leave the evidence out, as when the object store has backups of its own
    #[arg(long)]
    no_evidence: bool,
    #[command(flatten)]
    place: PlaceArgs,
}

#[derive(clap::Args)]
pub struct Restore {
    /// What `mini-ork backup` wrote
    dir: PathBuf,
    #[command(flatten)]
    place: PlaceArgs,
}

pub async fn back_up(args: BackUp, env: &Environment) -> Result<Exit> {
    let (_, home) = args.place.locate(env)?;
    // Opening it would create it, and a schedule would then keep empty backups without a word.
    if let Database::Sqlite(file) = Database::locate(env, &home)?
        && !file.exists()
    {
        return Err(bad_input!(
            "there is no {} to back up; set MINI_ORK_HOME or MINI_ORK_DB as the service has them",
            file.display()
        ));
    }
    let (store, target) = (Store::configured(env, &home).await?, Home::at(&args.dir)?);
    let extent = if args.no_evidence { Extent::WithoutEvidence } else { Extent::Whole };
    let runs = store.back_up(&target, extent).await?;
    store.close().await;
    args.place.print(&json!({"dir": target.dir(), "runs": runs}), || {
        Ok(format!("Backed up {} to {}.", count(runs, "run"), target.dir().display()))
    })?;
    Ok(Exit::Done)
}

pub async fn restore(args: Restore, env: &Environment) -> Result<Exit> {
    let Records { store, .. } = Records::open(&args.place, env).await?;
    let restored = store.restore_backup(&Home::at(&args.dir)?).await;
    store.close().await;
    let runs = restored?;
    args.place.print(&json!({"runs": runs}), || Ok(format!("Restored {}.", count(runs, "run"))))?;
    Ok(Exit::Done)
}
