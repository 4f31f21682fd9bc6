//! `mini-ork gc`

use anyhow::Result;
use serde_json::json;

use super::records::{PlaceArgs, Records};
use crate::config::{Age, Environment};
use crate::door::exit::Exit;
use crate::store::{Removal, Removed};
use crate::text::count;

#[derive(clap::Args)]
pub struct Args {
    /// How long the evidence of a run that has ended is kept, such as 12h or 7d
    #[arg(long, value_name = "AGE", default_value = "30d")]
    older_than: Age,
    /// Only say what would be removed
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    place: PlaceArgs,
}

pub async fn run(args: Args, env: &Environment) -> Result<Exit> {
    let Records { store, .. } = Records::open(&args.place, env).await?;
    let removal = if args.dry_run { Removal::Rehearsed } else { Removal::Real };
    let Removed { runs, bytes } = store.clean_up(args.older_than.ago(), removal).await?;
    store.close().await;
    args.place.print(&json!({"runs": runs, "bytes": bytes, "dry_run": args.dry_run}), || {
        let verb = if args.dry_run { "Would remove" } else { "Removed" };
        let (runs, bytes) = (count(runs.len(), "run"), indicatif::HumanBytes(bytes));
        Ok(format!("{verb} the evidence of {runs}, and unused caches: {bytes}."))
    })?;
    Ok(Exit::Done)
}
