//! `mini-ork memory`

use anyhow::Result;
use serde_json::json;
use strum::VariantArray;

use super::choices::one_of;
use super::learned::{Learned, Whose};
use super::records::user;
use crate::config::Environment;
use crate::door::exit::Exit;
use crate::fault::bad_input;
use crate::learning::listing::{self, Entry};
use crate::store::{Namespace, RunId, TrackRecord};
use crate::text::{count, one_line};

const MAX_WORDS: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Only this namespace
    #[arg(long, global = true, value_name = "NAME", value_parser = one_of::<Namespace>())]
    namespace: Option<Namespace>,
    /// The most entries to list of each namespace
    #[arg(long, global = true, default_value_t = 20)]
    limit: u32,
    #[command(flatten)]
    whose: Whose,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List what is remembered, the weightiest first [default]
    List,
    /// List the entries that hold all of these words
    Search {
        #[arg(required = true, num_args = 1..=MAX_WORDS)]
        words: Vec<String>,
    },
    /// Erase lessons for good
    Forget {
        /// A lesson's id, or a run's for all that it taught
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Say how often a PROVEN patch was merged, rejected or reverted, and at what cost
    Record,
}

pub async fn run(args: Args, env: &Environment) -> Result<Exit> {
    let (mut learned, place) = (args.whose.open(env).await?, &args.whose.place);
    match args.command.as_ref().unwrap_or(&Command::List) {
        Command::List => list(&args, &learned, &[]).await?,
        Command::Search { words } => list(&args, &learned, words).await?,
        Command::Forget { ids } => {
            let forgotten = forget(&learned, ids, &user(env)).await?;
            learned.save().await?;
            place.print(&json!({"forgotten": forgotten}), || {
                Ok(format!("Forgot {}.", forgotten.join(", ")))
            })?;
        }
        Command::Record => {
            let record = learned.store.track_record(&learned.repository).await?;
            let mut object = json!(record);
            object["cost_per_merge_usd"] = json!(record.cost_per_merge_usd());
            place.print(&object, || Ok(describe(&record)))?;
        }
    }
    learned.store.close().await;
    Ok(Exit::Done)
}

async fn list(args: &Args, learned: &Learned, words: &[String]) -> Result<()> {
    let words: Vec<_> = words
        .iter()
        .flat_map(|it| it.split_whitespace())
        .take(MAX_WORDS)
        .map(str::to_owned)
        .collect();
    let mut entries = Vec::new();
    for namespace in <Namespace as VariantArray>::VARIANTS {
        if args.namespace.is_none_or(|only| only == *namespace) {
            entries
                .extend(listing::entries(learned.memory(), *namespace, &words, args.limit).await?);
        }
    }
    args.whose.place.print(&json!({"entries": entries}), || {
        let groups = entries.chunk_by(|one, other| one.namespace == other.namespace);
        let group = |entries: &[Entry]| {
            let lines: Vec<_> = entries.iter().map(lines).collect();
            format!("{}\n{}", console::style(entries[0].namespace).bold(), lines.join("\n"))
        };
        Ok(match (entries.is_empty(), words.is_empty() && args.namespace.is_none()) {
            (true, true) => "Nothing is remembered of this repository yet.".to_owned(),
            (true, false) => "No entry matches.".to_owned(),
            (false, _) => groups.map(group).collect::<Vec<_>>().join("\n\n"),
        })
    })
}

fn lines(entry: &Entry) -> String {
    let first = format!("  {}  {}", one_line(&entry.id, 100), one_line(&entry.text, 800));
    let Some((evidence, run)) = entry.evidence.as_ref().zip(entry.run.as_ref()) else {
        return first;
    };
    let given = evidence.helped + evidence.missed;
    let facts = [
        Some(format!("from {run}")),
        evidence.is_pattern.then(|| format!("a pattern of {} runs", evidence.seen)),
        (given > 0).then(|| format!("helped {} of {given}", evidence.helped)),
        evidence.has_faded.then(|| "faded".to_owned()),
    ];
    let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
    format!("{first}\n  {:width$}  {}", "", console::style(facts).dim(), width = entry.id.len())
}

/// Nothing is forgotten unless every id is known.
async fn forget(learned: &Learned, ids: &[String], actor: &str) -> Result<Vec<String>> {
    let (memory, mut lessons, mut runs) = (learned.memory(), Vec::new(), Vec::new());
    for id in ids {
        let unknown = || {
            bad_input!(
                "`{}` is no lesson, nor a run that taught one; `mini-ork memory` lists them",
                one_line(id, 100)
            )
        };
        if memory.has_lesson(id).await? {
            lessons.push(id.clone());
            continue;
        }
        let run: RunId = id.parse().map_err(|_| unknown())?;
        let taught = memory.taught_by(&run).await?;
        if taught.is_empty() && !memory.has_task(&run).await? {
            return Err(unknown());
        }
        lessons.extend(taught.into_iter().map(|lesson| lesson.id));
        runs.push(run);
    }
    let mut forgotten = Vec::new();
    for id in lessons {
        forgotten.extend(memory.forget(&id, actor).await?.then_some(id));
    }
    for run in runs {
        forgotten.extend(memory.forget_task(&run, actor).await?.then(|| run.to_string()));
    }
    Ok(forgotten)
}

fn describe(record: &TrackRecord) -> String {
    let TrackRecord { runs, proven, merged, rejected, reverted, cost_usd, .. } = *record;
    let per_merge = record
        .cost_per_merge_usd()
        .map(|usd| format!(", which is ${usd:.2} for each merged patch"));
    format!(
        "Of {}, {proven} PROVEN.\nOf those, {merged} merged, {rejected} rejected and {} open. Of the merged, {reverted} reverted.\n\
         They cost ${cost_usd:.2} in all{}.",
        count(runs.try_into().unwrap_or_default(), "run"),
        proven - merged - rejected,
        per_merge.unwrap_or_default()
    )
}
