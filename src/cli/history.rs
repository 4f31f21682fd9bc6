//! `mini-ork runs` and `show`

use std::fmt::Write;
use std::fs;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::choices::one_of;
use super::records::{PlaceArgs, Records};
use super::terminal::{self, table};
use crate::config::Environment;
use crate::door::exit::Exit;
use crate::engine::{Report, triage};
use crate::event::Status;
use crate::fault::bad_input;
use crate::github::Server;
use crate::pages::{Audience, RunPage};
use crate::store::{Checkpoint, Judgement, Point, Run, RunDir, RunId};
use crate::text::one_line;

#[derive(clap::Args)]
pub struct List {
    /// Only the runs with this status
    #[arg(long, value_parser = one_of::<Status>())]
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
    /// Write the run's page as one HTML file, to stdout or, at a terminal, in the run's directory
    #[arg(long, conflicts_with = "json")]
    html: bool,
    /// Where to write the page instead
    #[arg(long, short, value_name = "FILE", requires = "html")]
    output: Option<PathBuf>,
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
            let verdict = verdict(run).map_or_default(|verdict| verdict.to_string());
            let (cost, title) = (format!("${:.2}", run.cost_usd), run.request.title.clone());
            [run.id.to_string(), run.recipe.clone(), run.standing(), verdict, cost, title]
        });
        let table = table(["RUN", "RECIPE", "STATUS", "VERDICT", "COST", "TITLE"], rows);
        Ok(if runs.is_empty() { "There are no runs.".to_owned() } else { table })
    })?;
    Ok(Exit::Done)
}

pub async fn show(args: Show, env: &Environment) -> Result<Exit> {
    let Records { home, store, .. } = Records::open(&args.place, env).await?;
    let (run, dir) = (store.run(&args.run).await?, RunDir::of(&home, &args.run));
    if args.html {
        let server = Server::from_env(env)?.web;
        let page = RunPage::load(&store, &run, Audience::Operator, &server).await?;
        store.close().await;
        return write_page(&page.html(None)?, args.output, &dir).map(|()| Exit::Done);
    }
    store.bring_copy(&run).await?;
    let (checkpoints, children) = (store.checkpoints(&run.id).await?, store.children(&run).await?);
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
            format!("{} ({}, {}): {title}\n\n{triage}\n", run.id, run.recipe, run.standing());
        if !checkpoints.is_empty() {
            let rows = checkpoints
                .iter()
                .map(|it| [it.id.to_string(), it.point.to_string(), it.ending.to_string()]);
            writeln!(text, "\n{}", table(["ID", "CHECKPOINT", "STATUS"], rows))?;
        }
        if !children.is_empty() {
            let rows = children
                .iter()
                .map(|child| [child.id.to_string(), child.recipe.clone(), child.standing()]);
            writeln!(text, "\n{}", table(["CHILD", "RECIPE", "STATUS"], rows))?;
        }
        Ok(text + &terminal::render(&run, &report, &dir)?)
    })?;
    Ok(Exit::Done)
}

/// A terminal is no place for it, so there it goes to a file in the run directory.
fn write_page(html: &str, output: Option<PathBuf>, dir: &RunDir) -> Result<()> {
    let file = match output {
        Some(file) => {
            fs::write(&file, html)
                .map_err(|error| bad_input!("cannot write {}: {error}", file.display()))?;
            file
        }
        None if io::stdout().is_terminal() => dir.path().join(dir.write(RunPage::FILE, html)?.path),
        None => return Ok(terminal::print(html)?),
    };
    Ok(terminal::print(&file.to_string_lossy())?)
}
