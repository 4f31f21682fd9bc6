//! `mini-ork versions`

use anyhow::Result;
use serde_json::json;

use super::learned::{Learned, Source, Whose};
use super::records::{PlaceArgs, user};
use super::terminal::table;
use crate::config::Environment;
use crate::door::exit::Exit;
use crate::engine::Catalog;
use crate::learning::registry;
use crate::store::{Audited, Version, VersionStatus};
use crate::text::one_line;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    whose: Whose,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List each version and candidate, with the reason for its status [default]
    List,
    /// Withdraw a promoted version, and those that were promoted after it
    Rollback {
        /// The version's id, or a recipe's name for its latest
        version: String,
    },
    /// Make a quarantined or withdrawn version a candidate again
    Clear {
        /// Its id
        version: String,
    },
    /// List the audit log's decisions on versions and lessons, oldest first
    Log,
}

pub async fn run(args: Args, env: &Environment) -> Result<Exit> {
    let (mut learned, place) = (args.whose.open(env).await?, &args.whose.place);
    match args.command.unwrap_or(Command::List) {
        Command::List => list(&learned, place).await?,
        Command::Rollback { version } => {
            let ids = registry::roll_back(learned.memory(), &version, &user(env)).await?;
            learned.save().await?;
            let text = format!(
                "Rolled back {}. Runs that are under way keep their version.",
                ids.join(", ")
            );
            place.print(&json!({"rolled_back": ids}), || Ok(text))?;
        }
        Command::Clear { version } => {
            registry::clear(learned.memory(), &version, &user(env)).await?;
            learned.save().await?;
            let text = format!("{version} is a candidate again, for the next `mini-ork improve`.");
            place.print(&json!({"cleared": version}), || Ok(text))?;
        }
        Command::Log => {
            let log = learned.store.audit_of(&learned.repository).await?;
            let row = |Audited { at, actor, action, detail }: &Audited| {
                let field = |name: &str| detail[name].as_str().unwrap_or_default().to_owned();
                [format!("{at:.0}"), actor.clone(), action.clone(), field("id"), field("reason")]
            };
            let text = table(["WHEN", "WHO", "ACTION", "ID", "REASON"], log.iter().map(row));
            place.print(&json!({"decisions": log}), || {
                Ok(if log.is_empty() { "There are no decisions.".to_owned() } else { text })
            })?;
        }
    }
    learned.store.close().await;
    Ok(Exit::Done)
}

async fn list(learned: &Learned, place: &PlaceArgs) -> Result<()> {
    let mut versions = learned.memory().versions(None).await?;
    if let Source::Checkout(checkout, home) = &learned.source {
        for version in versions.iter_mut().filter(|it| it.status == VersionStatus::Promoted) {
            let catalog = Catalog::new(home, checkout.repo(), checkout.resolve("HEAD")?)?;
            let written = catalog
                .find(&version.recipe)
                .and_then(|(name, origin)| catalog.bundle(&name, &origin));
            if !written
                .is_ok_and(|written| registry::is_in_force(version, &registry::digest_of(&written)))
            {
                version.status = VersionStatus::Candidate;
                "The recipe has changed since this was promoted.".clone_into(&mut version.reason);
            }
        }
    }
    place.print(&json!({"versions": versions}), || {
        Ok(if versions.is_empty() {
            "Every recipe is as it was written. A candidate comes of a lesson that runs repeat."
                .to_owned()
        } else {
            describe(&versions)
        })
    })
}

pub fn describe(versions: &[Version]) -> String {
    let lines = |Version { id, recipe, amendment, status, reason, .. }: &Version| {
        let head = one_line(&format!("{recipe}, {status}: {amendment}"), 300);
        format!("{id}  {head}\n{:8}  {}", "", one_line(reason, 1_000))
    };
    versions.iter().map(lines).collect::<Vec<_>>().join("\n")
}
