//! Finding out at no cost whether a patch could be judged at all.

use std::collections::HashSet;

use anyhow::Result;
use serde::de::IgnoredAny;

use super::benches::{Benches, Purpose};
use super::nodes::{Halt, NO_BENCHMARK};
use super::session::Session;
use super::{Catalog, scope};
use crate::event::{Event, Status};
use crate::recipe::{Builtin, Requirement};
use crate::sandbox::Command;
use crate::store::{Ending, Entry, Point, RunDir, Step};

const POINT: Point = Point::Step(Step::Preflight);

pub fn is_done(session: &Session<'_>) -> Result<bool> {
    Ok(session.ledger.recall::<IgnoredAny>(&POINT)?.is_some())
}

pub async fn run<'a>(session: &'a Session<'a>, benches: &'a Benches<'a>) -> Result<Option<Halt>> {
    if let Some((_, halt)) = session.ledger.recall(&POINT)? {
        return Ok(halt);
    }
    if !session.dir.path().join(RunDir::PLAN).exists() {
        session
            .dir
            .jot(RunDir::PLAN, serde_json::to_string_pretty(&session.plan_file(None))? + "\n")?;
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
        let summary = if session.recipe.runs_tests {
            "the sandbox, the lanes and the base's tests are ready"
        } else {
            "the sandbox and the lanes are ready"
        };
        (Event::NodeFinished { node, round, summary: summary.to_owned() }, Ending::Succeeded)
    };
    session.checkpoint(POINT, ending, &halt, &[Entry::Event(&event)]).await?;
    Ok(halt)
}

async fn find_obstacle<'a>(
    session: &'a Session<'a>,
    benches: &'a Benches<'a>,
) -> Result<Option<Halt>> {
    session.engine.lanes.check(session.recipe.lanes())?;
    scope::Rules::of(session, benches.base)?;
    check_interpreters(session)?;
    check_children(session)?;
    let has_benchmark =
        session.recipe.graph.nodes().any(|node| node.role.builtin() == Some(Builtin::Benchmark));
    anyhow::ensure!(!has_benchmark || session.site.settings.benchmark.is_some(), NO_BENCHMARK);
    if let Some(Requirement { name, install, .. }) = first_unmet(session, benches).await? {
        return Ok(Some(Halt::new(
            format!("The recipe needs {name}, which the sandbox does not have."),
            install,
        )));
    }
    if !session.recipe.runs_tests {
        return Ok(None);
    }
    let log = session.dir.path().join(RunDir::log_name(&POINT.name()));
    let obstacle = benches.judge().await?.preflight(&log).await?;
    Ok(obstacle
        .map(|gate| Halt::new(gate.summary, gate.next_step.as_deref().unwrap_or(Halt::MEND))))
}

async fn first_unmet<'a>(
    session: &'a Session<'a>,
    benches: &'a Benches<'a>,
) -> Result<Option<&'a Requirement>> {
    for requirement in &session.recipe.requirements {
        let bench = benches.borrow(Purpose::Base).await?;
        if !session
            .engine
            .sandbox
            .run(&bench.view, &Command::shell(&requirement.check))
            .await?
            .exit
            .is_success()
        {
            return Ok(Some(requirement));
        }
    }
    Ok(None)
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
    if recipe.children().next().is_none() {
        return Ok(());
    }
    let catalog = Catalog::new(&engine.home, &site.repo, run.request.settings_from)?;
    let (mut pending, mut seen) =
        (vec![(recipe.clone(), run.request.selection.origin.clone())], HashSet::new());
    while let Some((parent, origin)) = pending.pop() {
        for name in parent.children() {
            let (child, selection) = catalog.choose_child("", name, &parent, &origin)?;
            engine.lanes.check(child.lanes())?;
            anyhow::ensure!(
                child.graph.nodes().all(|node| !node.is_reviewed),
                "the recipe {name} has `review_after_nodes`, and a child run cannot wait for a person"
            );
            pending.extend(seen.insert(child.name.clone()).then_some((child, selection.origin)));
        }
    }
    Ok(())
}
