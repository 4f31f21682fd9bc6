//! The walk through a recipe's graph.
//!
//! The walk is a function of the order in which nodes finish, and checkpoints are numbered in that
//! order. Feeding them back by number therefore brings a new process to just where the last one
//! was, however its nodes overlapped.

mod draft;
mod rounds;
mod schedule;
mod standing;
mod tally;

use std::collections::BTreeMap;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use self::standing::Standing;
use super::benches::Benches;
use super::nodes::{Done, Task};
use super::preflight;
use super::session::Session;
use crate::event::Status;
use crate::store::{Entry, Judgement, Point, Step};

/// What driving a run would do.
#[derive(Debug, Default)]
pub struct Outlook {
    pub skipped: Vec<String>,
    pub dispatched: Vec<String>,
    /// These run unless they have run before on what the dispatched nodes now give them.
    pub later: Vec<String>,
}

struct Walk<'a> {
    standing: Standing<'a>,
    /// Started nodes that have a checkpoint, by its id.
    recalled: BTreeMap<u32, Done<'a>>,
    skipped: Vec<Point>,
}

/// Judges the run's latest revision if it has one, and otherwise has the agents make a patch.
pub async fn judge(session: &Session<'_>) -> Result<Judgement> {
    let mut walk = Walk::new(session).await?;
    let benches = Benches::new(session, walk.standing.base())?;
    if walk.standing.has_agents() {
        walk.standing.halted = preflight::run(session, &benches).await?;
    }
    let (mut running, mut is_at_work) = (FuturesUnordered::new(), false);
    loop {
        let tasks = walk.advance()?;
        if !tasks.is_empty() && !std::mem::replace(&mut is_at_work, true) {
            session.write(&[Entry::Status { status: Status::Running, note: None }]).await?;
        }
        // Nothing else may be awaited from here on: a running node may hold the one connection.
        running.extend(tasks.into_iter().map(|task| task.run(&benches)));
        let Some(done) = running.next().await else { break };
        walk.standing.take(done?)?;
    }
    let spent_usd = session.lease.store().cost_of_family(&session.run.id).await?;
    walk.standing.into_judgement(spent_usd)
}

pub async fn outlook(session: &Session<'_>) -> Result<Outlook> {
    let mut walk = Walk::new(session).await?;
    let mut outlook = Outlook::default();
    if walk.standing.has_agents() {
        let list = if preflight::is_done(session)? {
            &mut outlook.skipped
        } else {
            &mut outlook.dispatched
        };
        list.push(Step::Preflight.to_string());
    }
    outlook.dispatched.extend(walk.advance()?.iter().map(|task| task.point.to_string()));
    outlook.skipped.extend(walk.skipped.iter().map(Point::to_string));
    if !outlook.dispatched.is_empty() {
        outlook.later = walk.standing.pending().map(|node| node.name.clone()).collect();
    }
    Ok(outlook)
}

impl<'a> Walk<'a> {
    async fn new(session: &'a Session<'a>) -> Result<Self> {
        let revision = session.lease.store().numbered_revision(&session.run.id).await?;
        let standing = Standing::new(session, revision, session.decisions().await?)?;
        Ok(Self { standing, recalled: BTreeMap::new(), skipped: Vec::new() })
    }

    /// Goes on for as long as checkpoints answer, and returns the nodes that must really run.
    fn advance(&mut self) -> Result<Vec<Task<'a>>> {
        let mut fresh = Vec::new();
        loop {
            while let Some(task) = self.standing.start_next()? {
                match task.recall()? {
                    Some((id, made)) => drop(self.recalled.insert(id, Done { task, made })),
                    None => fresh.push(task),
                }
            }
            if let Some((_, done)) = self.recalled.pop_first() {
                self.skipped.push(done.task.point.clone());
                self.standing.take(done)?;
            } else if !self.standing.go_on() {
                return Ok(fresh);
            }
        }
    }
}
