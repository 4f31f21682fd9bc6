//! Running one node, and recording what it made.

mod agents;
mod answers;
mod artifacts;
mod benchmark;
mod blind;
mod checks;
mod children;
mod documents;
mod given;
mod log;
mod made;
mod probe;
mod reading;
mod scripts;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tokio_util::sync::CancellationToken;

pub use self::benchmark::UNDECLARED as NO_BENCHMARK;
pub use self::given::{Answer, Given};
pub use self::made::{Edit, Halt, Made, Product, made_in};
use super::benches::Benches;
use super::session::Session;
use crate::event::Event;
use crate::lanes::NoAnswer;
use crate::recipe::{Builtin, Node, NodeId, Role};
use crate::secrets;
use crate::store::{Artifact, Dispatch, Entry, LeaseLost, NodeKey, Point, RunDir};
use crate::text::digest;
use crate::verdict::{GateResult, Outcome};

/// A node that ends sooner than this has its start written with its end, which saves a wait for the disk.
const SHOW_START_AFTER: Duration = Duration::from_millis(100);

/// One execution of a node.
pub struct Task<'a> {
    session: &'a Session<'a>,
    pub id: NodeId,
    pub node: &'a Node,
    round: u32,
    pub given: Given,
    pub point: Point,
    dispatches: Mutex<Vec<Dispatch>>,
}

pub struct Done<'a> {
    pub task: Task<'a>,
    pub made: Made,
}

impl<'a> Task<'a> {
    pub fn new(session: &'a Session<'a>, id: NodeId, round: u32, given: Given) -> Result<Self> {
        let (recipe, node) = (&session.recipe, &session.recipe.graph[id]);
        let scripts: Vec<_> =
            node.role.scripts().iter().map(|it| (&it.digest, &recipe.helpers_digest)).collect();
        let work = match &node.role {
            Role::Child { recipe, kickoff } => {
                json!([recipe, kickoff.as_ref().map(|it| &it.digest)])
            }
            Role::Check(check) if scripts.is_empty() => {
                json!(checks::definition(check, &recipe.contract))
            }
            role => json!([
                role.ask().map(|ask| (ask.part.to_string(), &ask.lane, &ask.prompt.digest)),
                scripts
            ]),
        };
        let inputs = (work, &node.description, node.need, &node.env, &node.outputs, &given);
        let key = NodeKey {
            node: node.name.clone(),
            round,
            input_hash: digest(serde_json::to_vec(&inputs)?),
        };
        Ok(Self {
            session,
            id,
            node,
            round,
            given,
            point: Point::Node(key),
            dispatches: Mutex::default(),
        })
    }

    /// The node's checkpoint with its id, unless what that names is missing or altered.
    pub fn recall(&self) -> Result<Option<(u32, Made)>> {
        let Some((id, made)) = self.session.ledger.recall::<Made>(&self.point)? else {
            return Ok(None);
        };
        let has_tree = made
            .product
            .edit()
            .map_or(Ok(true), |edit| self.session.site.repo.has_tree(edit.tree))?;
        let has_files =
            made.outputs.iter().all(|output| artifacts::read(&self.session.dir, output).is_ok());
        Ok((has_tree && has_files).then_some((id, made)))
    }

    /// Nothing is awaited after the checkpoint, so nodes are seen to finish in the order of their checkpoints.
    pub async fn run(self, benches: &'a Benches<'a>) -> Result<Done<'a>> {
        let (session, has_ended) = (self.session, CancellationToken::new());
        let started = Event::NodeStarted { node: self.node.name.clone(), round: self.round };
        (session.observer)(&started);
        let write_start_if_slow = async {
            match has_ended.run_until_cancelled(tokio::time::sleep(SHOW_START_AFTER)).await {
                // A reflector's start would take the verdict's place as the latest news.
                Some(()) if !self.node.role.follows_verdict() => {
                    session.write(&[Entry::Event(&started)]).await.map(|()| None)
                }
                _ => Ok(Some(&started)),
            }
        };
        let mut files = Vec::new();
        let work = async {
            let _at_the_end = has_ended.drop_guard_ref();
            Box::pin(self.work(benches, &mut files)).await.or_else(|error| self.unfinished(error))
        };
        let (made, unwritten_start) = tokio::try_join!(work, write_start_if_slow)?;
        // Every event, finding and report is made from this.
        let dispatches = std::mem::take(&mut *self.dispatches());
        let made = secrets::scrub_data(Made { dispatches, ..made })?;

        files.extend(artifacts::write_manifest(&self, &made.outputs)?);
        let ended = made.event(self.node, self.round);
        let events = unwritten_start.into_iter().chain([&ended]).map(Entry::Event);
        let entries: Vec<_> = events.chain(files.iter().map(Entry::Artifact)).collect();
        session.checkpoint(self.point.clone(), made.ending(self.node), &made, &entries).await?;
        Ok(Done { task: self, made })
    }

    /// Adds the evidence that it writes to `files`.
    async fn work(&self, benches: &'a Benches<'a>, files: &mut Vec<Artifact>) -> Result<Made> {
        match &self.node.role {
            Role::Planner(ask) => agents::plan(self, ask, benches, files).await,
            Role::Researcher(ask) | Role::Reflector(ask) => {
                agents::research(self, ask, benches).await
            }
            Role::TestWriter(ask, writes) => blind::write(self, ask, *writes, benches).await,
            Role::Implementer(ask) => agents::implement(self, ask, benches, files).await,
            Role::Reviewer(ask, voice) => agents::review(self, ask, *voice, benches).await,
            Role::Check(check) => checks::run(self, check, benches).await,
            Role::Child { recipe, kickoff } => {
                children::run(self, recipe, kickoff.as_deref(), benches.base).await
            }
            Role::Publisher | Role::Rollback => anyhow::bail!("its turn comes after the verdict"),
        }
    }

    /// A node's trouble says nothing about the patch.
    fn unfinished(&self, error: anyhow::Error) -> Result<Made> {
        if error.is::<LeaseLost>() || crate::store::is_outage(&error) {
            return Err(error);
        }
        let (name, role) = (&self.node.name, &self.node.role);
        let who = if role.ask().is_some() { format!("The {name}") } else { format!("`{name}`") };
        let cause =
            format!("{who} could not finish: {}.", format!("{error:#}").trim_end_matches('.'));
        if matches!(error.downcast_ref(), Some(NoAnswer::OverBudget(_))) {
            let next_step = format!(
                "Raise the cap that is spent, and resume the run. This run's is {}.",
                self.session.ceiling.source
            );
            return Ok(Product::Halt(Halt { cause, next_step, is_over_budget: true }).into());
        }
        Ok(match role.gate_kind().filter(|_| !role.edits()) {
            Some(_) => self.gate(Outcome::Unmeasured, cause).with_next_step(Halt::MEND).into(),
            None => Product::Halt(Halt::new(cause, Halt::MEND)).into(),
        })
    }

    /// A result of this node's own gate.
    fn gate(&self, outcome: Outcome, summary: impl Into<String>) -> GateResult {
        self.own(GateResult::new("", crate::verdict::GateKind::Verifier, outcome, summary))
    }

    fn own(&self, gate: GateResult) -> GateResult {
        let kind = self.node.role.gate_kind().unwrap_or(gate.kind);
        let outcome = if gate.outcome == Outcome::Proves && !self.may_prove() {
            Outcome::Passed
        } else {
            gate.outcome
        };
        GateResult { name: self.node.name.clone(), kind, need: self.node.need, outcome, ..gate }
    }

    /// Where the tests are run, nothing weaker can stand in for them.
    fn may_prove(&self) -> bool {
        !self.session.recipe.runs_tests || self.node.role.builtin().is_some_and(Builtin::runs_tests)
    }

    fn dispatches(&self) -> MutexGuard<'_, Vec<Dispatch>> {
        self.dispatches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A path within the run directory.
    fn file(&self, name: &str) -> String {
        RunDir::node_file(&self.node.name, self.round, name)
    }
}
