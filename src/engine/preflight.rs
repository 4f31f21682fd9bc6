//! Finding out at no cost whether a patch could be judged at all.

use std::collections::HashSet;

use anyhow::Result;
use serde::de::IgnoredAny;

use super::benches::Benches;
use super::nodes::Halt;
use super::session::Session;
use super::{Catalog, scope};
use crate::event::{Event, Status};
use crate::store::{Ending, Entry, Point, RunDir, Step};

const POINT: Point = Point::Step(Step::Preflight);

pub fn is_done(session: &Session<'_>) -> Result<bool> {
    Ok(session.ledger.recall::<IgnoredAny>(&POINT)?.is_some())
}

pub async fn run(session: &Session<'_>, benches: &Benches<'_>) -> Result<Option<Halt>> {
    if let Some((_, halt)) = session.ledger.recall(&POINT)? {
        return Ok(halt);
    }
    let (node, round) = (POINT.name(), 1);
    let started = Event::NodeStarted { node: node.clone(), round };
    (session.observer)(&started);
    session
        .write(&[Entry::Event(&started), Entry::Status { status: Status::Running, note: None }])
        .await?;
    let halt = find_obstacle(session, benches).await.unwrap_or_else(|error| {
        Some(Halt::new(format!("The run cannot start: {error:#}."), Halt::MEND))
    });
    let halt = crate::secrets::scrub_data(halt)?;
    let (event, ending) = if let Some(halt) = &halt {
        (Event::NodeFailed { node, round, cause: halt.cause.clone() }, Ending::Failed)
    } else {
        let summary = if session.recipe.runs_tests() {
            "the sandbox, the lanes and the base's tests are ready"
        } else {
            "the sandbox and the lanes are ready"
        };
        (Event::NodeFinished { node, round, summary: summary.to_owned() }, Ending::Succeeded)
    };
    session.checkpoint(POINT, ending, &halt, &[Entry::Event(&event)]).await?;
    Ok(halt)
}

async fn find_obstacle(session: &Session<'_>, benches: &Benches<'_>) -> Result<Option<Halt>> {
    session.engine.lanes.check(session.recipe.lanes())?;
    scope::Rules::of(session, benches.base)?;
    check_interpreters(session)?;
    check_children(session)?;
    if !session.recipe.runs_tests() {
        return Ok(None);
    }
    let log = session.dir.path().join(RunDir::log_name(&POINT.name()));
    let obstacle = benches.judge().await?.preflight(&log).await?;
    Ok(obstacle
        .map(|gate| Halt::new(gate.summary, gate.next_step.as_deref().unwrap_or(Halt::MEND))))
}

fn check_interpreters(session: &Session<'_>) -> Result<()> {
    let mut seen = HashSet::new();
    for node in
        session.recipe.graph.nodes().filter(|node| node.need == crate::verdict::Need::Required)
    {
        for script in node.role.scripts() {
            let is_named = |word: &&String| !word.starts_with('-') && !word.ends_with("/env");
            let Some(program) =
                script.interpreter.iter().find(is_named).filter(|it| seen.insert(*it))
            else {
                continue;
            };
            anyhow::ensure!(
                session.engine.env.find_program(program).is_some(),
                "{} needs `{program}`, which is not installed",
                script.path
            );
        }
    }
    Ok(())
}

/// Every recipe that a child run might follow loads, and has its lanes.
fn check_children(session: &Session<'_>) -> Result<()> {
    let Session { engine, site, run, recipe, .. } = session;
    let origin = &run.request.selection.origin;
    let mut pending: Vec<_> =
        recipe.children().map(|name| (name.to_owned(), origin.clone())).collect();
    if pending.is_empty() {
        return Ok(());
    }
    let (catalog, mut seen) =
        (Catalog::new(&engine.home, &site.repo, run.request.settings_from)?, HashSet::new());
    while let Some((name, parent)) = pending.pop() {
        if seen.insert(name.clone()) {
            let (child, selection) = catalog.choose_child("", &name, &parent)?;
            engine.lanes.check(child.lanes())?;
            anyhow::ensure!(
                child.graph.nodes().all(|node| !node.is_reviewed),
                "the recipe {name} has `review_after_nodes`, and a child run cannot wait for a person"
            );
            pending
                .extend(child.children().map(|name| (name.to_owned(), selection.origin.clone())));
        }
    }
    Ok(())
}
