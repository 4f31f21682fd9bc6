//! `mini-ork runs` and `show`

use std::fmt::Write;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::exit::Exit;
use super::records::{PlaceArgs, Records};
use super::terminal::{self, table};
use crate::config::Environment;
use crate::engine::{Report, triage};
use crate::event::Status;
use crate::store::{Checkpoint, Judgement, Point, Run, RunDir, RunId};
use crate::text::one_line;

#[derive(clap::Args)]
pub struct List {
    /// Only the runs with this status
    #[arg(long)]
    status: Option<Status>,
    /// The most runs to list
    #[arg(long, default_value_t = 30)]
    limit: u32,
    #[command(flatten)]
    place: PlaceArgs,
}

#[derive(clap::Args)]
pub struct Show {
    /// The id of a run in the run home
    run: RunId,
    #[command(flatten)]
    place: PlaceArgs,
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    report: &'a Report<'a>,
    triage: &'a str,
    checkpoints: Vec<serde_json::Value>,
    children: Vec<&'a RunId>,
}

pub async fn list(args: List, env: &Environment) -> Result<Exit> {
    let store = Records::open(&args.place, env).await?.store;
    let runs = store.runs(args.status, args.limit).await?;
    store.close().await;
    let verdict = |run: &Run| run.judgement.as_ref().map(Judgement::verdict);
    let objects = runs.iter().map(|run| {
        json!({
            "run_id": run.id, "recipe": run.recipe, "status": run.status, "verdict": verdict(run),
            "title": run.request.title, "created_at": run.created_at, "cost_usd": run.cost_usd,
            "branch": run.branch, "parent": run.request.lineage.as_ref().map(|lineage| &lineage.parent),
        })
    });
    args.place.print(&json!({"runs": objects.collect::<Vec<_>>()}), || {
        let rows = runs.iter().map(|run| {
            let verdict = verdict(run).map(|verdict| verdict.to_string()).unwrap_or_default();
            let (cost, title) = (format!("${:.2}", run.cost_usd), run.request.title.clone());
            [run.id.to_string(), run.recipe.clone(), standing(run), verdict, cost, title]
        });
        let table = table(["RUN", "RECIPE", "STATUS", "VERDICT", "COST", "TITLE"], rows);
        Ok(if runs.is_empty() { "There are no runs.".to_owned() } else { table })
    })?;
    Ok(Exit::Done)
}

pub async fn show(args: Show, env: &Environment) -> Result<Exit> {
    let Records { home, store, .. } = Records::open(&args.place, env).await?;
    let (run, dir) = (store.run(&args.run).await?, RunDir::of(&home, &args.run));
    store.bring_copy(&run).await?;
    let (checkpoints, mut children) = (store.checkpoints(&run.id).await?, Vec::new());
    for id in store
        .descendants(run.request.lineage.as_ref().map_or(&run.id, |lineage| &lineage.root))
        .await?
    {
        let other = store.run(&id).await?;
        if other.request.lineage.as_ref().is_some_and(|lineage| lineage.parent == run.id) {
            children.push(other);
        }
    }
    let report = Report::of(&run, &dir);
    let triage = triage(&run, &report, &store.events(&run.id).await?);
    store.close().await;

    let checkpoint = |Checkpoint { id, point, ending, .. }: &Checkpoint| {
        let round = if let Point::Node(key) = point { Some(key.round) } else { None };
        json!({"id": id, "name": point.name(), "round": round, "status": ending.to_string()})
    };
    let shown = Shown {
        report: &report,
        triage: &triage,
        checkpoints: checkpoints.iter().map(checkpoint).collect(),
        children: children.iter().map(|child| &child.id).collect(),
    };
    args.place.print(&shown, || {
        let title = one_line(&run.request.title, 200);
        let mut text =
            format!("{} ({}, {}): {title}\n\n{triage}\n", run.id, run.recipe, standing(&run));
        if !checkpoints.is_empty() {
            let rows = checkpoints
                .iter()
                .map(|it| [it.id.to_string(), it.point.to_string(), it.ending.to_string()]);
            writeln!(text, "\n{}", table(["ID", "CHECKPOINT", "STATUS"], rows))?;
        }
        if !children.is_empty() {
            let rows = children
                .iter()
                .map(|child| [child.id.to_string(), child.recipe.clone(), standing(child)]);
            writeln!(text, "\n{}", table(["CHILD", "RECIPE", "STATUS"], rows))?;
        }
        Ok(text + &terminal::render(&run, &report, &dir)?)
    })?;
    Ok(Exit::Done)
}

/// A run whose process has died is still `running` in the database, since nothing was there to write otherwise.
fn standing(run: &Run) -> String {
    match run.status {
        Status::Running if !run.is_held => "interrupted".to_owned(),
        status => status.to_string(),
    }
}
