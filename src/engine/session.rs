//! One sitting at a run: what every stage needs, and how each records its work.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::budget::Ceiling;
use super::ledger::Ledger;
use super::{Delivery, Engine, Job, Site, recipe_of};
use crate::event::{Event, Status};
use crate::kickoff::Kickoff;
use crate::learning::{context, routing};
use crate::recipe::{Classification, Drawing, Plan, Recipe};
use crate::secrets;
use crate::store::{
    Artifact, Decision, Decisions, Ending, Entry, Lease, Point, Run, RunContext, RunDir, Step,
};
use crate::workspace::{Author, CommitId, TreeId};

/// How soon a run that is at work notices that it was stopped or taken over.
const STOP_POLL: Duration = Duration::from_millis(300);

/// Is told of each event. One that says how something ended is durable by then.
pub type Observer = Arc<dyn Fn(&Event) + Send + Sync>;

pub struct Session<'a> {
    pub engine: &'a Engine,
    pub lease: &'a Lease,
    pub site: &'a Site,
    pub delivery: Option<&'a dyn Delivery>,
    pub observer: Observer,
    pub cancel: CancellationToken,
    /// As it was when the sitting began.
    pub run: Run,
    pub recipe: Recipe,
    pub kickoff: Kickoff,
    pub dir: RunDir,
    /// This sitting's alone, so that nothing left running by another can write to it.
    pub scratch: std::path::PathBuf,
    pub ledger: Ledger<'a>,
    pub ceiling: Ceiling,
    /// Held while a child run is counted and queued.
    pub births: tokio::sync::Mutex<()>,
    /// Set in the sitting that begins the run. Later ones find it in `run`.
    recalled: OnceLock<RunContext>,
}

impl<'a> Session<'a> {
    pub async fn open(engine: &'a Engine, job: Job<'a>) -> Result<Self> {
        let Job { lease, site, delivery, observer, cancel } = job;
        let run = lease.store().run(lease.run_id()).await?;
        anyhow::ensure!(
            !run.is_collected,
            crate::fault::BadInput(format!(
                "`gc` has removed the evidence of {}; start a new run",
                run.id
            ))
        );
        let request = &run.request;
        let kickoff = request.kickoff.as_deref().map(|text| Kickoff::parse("the kickoff", text));
        let recipe = recipe_of(&run, &engine.home, &site.repo)?;
        let root = request.lineage.as_ref().map_or(&run.id, |lineage| &lineage.root);
        let decisions = lease.store().decisions(root).await?;
        Ok(Self {
            ceiling: Ceiling::of(
                engine.lanes.budget(),
                &site.settings,
                &recipe,
                request,
                &decisions,
            ),
            kickoff: kickoff.transpose()?.unwrap_or_default(),
            dir: RunDir::of(&engine.home, &run.id),
            scratch: RunDir::of(&engine.home, &run.id)
                .scratch()
                .join(format!("{:.8}", uuid::Uuid::new_v4().to_string())),
            ledger: Ledger::read(lease).await?,
            births: tokio::sync::Mutex::default(),
            recalled: OnceLock::new(),
            recipe,
            engine,
            lease,
            site,
            delivery,
            observer,
            cancel,
            run,
        })
    }

    /// Records how the recipe was chosen and what memory has for the run, the first time.
    pub async fn start(&self) -> Result<()> {
        let (request, point) = (&self.run.request, Point::Step(Step::Classify));
        let is_missing = !self.dir.path().join(RunDir::KICKOFF).exists();
        let kickoff = request.kickoff.as_ref().filter(|_| is_missing);
        let kickoff =
            kickoff.map(|text| self.dir.write(RunDir::KICKOFF, format!("{text}\n"))).transpose()?;
        if self.ledger.recall::<serde::de::IgnoredAny>(&point)?.is_some() {
            return Ok(());
        }
        let classification = Some(request.selection.classification.clone());
        let started = Event::Started {
            recipe: self.run.recipe_and_version(),
            base: request.base.short(),
            classification: classification.filter(|choice| !choice.reason.is_empty()),
        };
        let mut entries =
            vec![Entry::Event(&started), Entry::Status { status: Status::Running, note: None }];
        entries.extend(kickoff.iter().map(Entry::Artifact));
        let recalled = self.recall().await.unwrap_or_else(|error| {
            tracing::warn!("the run {} goes without its memory: {error:#}", self.run.id);
            RunContext::default()
        });
        let recalled = self.recalled.get_or_init(|| recalled);
        entries.extend((!recalled.is_empty()).then_some(Entry::Context(recalled)));
        self.checkpoint(point, Ending::Succeeded, &request.selection, &entries).await
    }

    async fn recall(&self) -> Result<RunContext> {
        let repository = self.run.request.learning_from().filter(|_| self.recipe.has_agents());
        let Some(repository) = repository else { return Ok(RunContext::default()) };
        let (memory, agents) = (self.lease.store().memory(repository), self.engine.lanes.agents());
        let (started, max_tokens) = (std::time::Instant::now(), agents.learning.context_tokens);
        let packs = context::assemble(memory, &self.recipe, &self.kickoff.text, max_tokens).await?;
        let routes = routing::routes(memory, &self.recipe, agents).await?;
        tracing::debug!(micros = started.elapsed().as_micros(), "assembled the context");
        Ok(RunContext { packs, routes })
    }

    /// It is no part of a checkpoint's key, and it never changes, so no node is paid for twice.
    pub fn context(&self) -> &RunContext {
        self.recalled.get().unwrap_or(&self.run.context)
    }

    /// Writes `entries`, and then shows the events among them.
    pub async fn write(&self, entries: &[Entry<'_>]) -> Result<()> {
        self.lease.write(entries).await?;
        self.show(entries);
        Ok(())
    }

    pub async fn checkpoint(
        &self,
        point: Point,
        ending: Ending,
        output: &(impl Serialize + Sync),
        entries: &[Entry<'_>],
    ) -> Result<()> {
        self.ledger.commit(point, ending, output, entries).await?;
        self.show(entries);
        Ok(())
    }

    /// A node's start is shown when it happens, which may be before it is written.
    fn show(&self, entries: &[Entry<'_>]) {
        for entry in entries {
            match entry {
                Entry::Event(Event::NodeStarted { .. }) => {}
                Entry::Event(event) => (self.observer)(event),
                _ => {}
            }
        }
    }

    /// Does `work`, or drops it and gives the ended run if a person or a signal stops it first.
    pub async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Result<T, Run>> {
        let stop = tokio::select! {
            done = work => return done.map(Ok),
            stop = self.wait_for_stop() => Some(stop?),
            () = self.cancel.cancelled() => None,
        };
        let ended = match stop {
            Some(stop) => self.end_by(&stop).await?,
            None => self.settle(Status::Cancelled, Some("It was interrupted.")).await?,
        };
        Ok(Err(ended))
    }

    async fn wait_for_stop(&self) -> Result<Decision> {
        loop {
            tokio::time::sleep(STOP_POLL).await;
            self.lease.confirm().await?;
            if let Some(stop) = self.decisions().await?.stop() {
                return Ok(stop.clone());
            }
        }
    }

    pub async fn decisions(&self) -> Result<Decisions> {
        self.lease.store().decisions(&self.run.id).await
    }

    pub async fn current(&self) -> Result<Run> {
        self.lease.store().run(&self.run.id).await
    }

    /// The recipe's graph, with the planner's answer once there is one.
    pub fn plan_file<'s>(&'s self, plan: Option<&'s Plan>) -> impl Serialize {
        #[derive(Serialize)]
        struct File<'a> {
            #[serde(flatten)]
            plan: Option<&'a Plan>,
            recipe: &'a str,
            version: Option<&'a str>,
            classification: &'a Classification,
            #[serde(flatten)]
            graph: Drawing<'a>,
        }
        let (recipe, classification) = (&self.recipe, &self.run.request.selection.classification);
        File {
            plan,
            recipe: &recipe.name,
            version: recipe.version.as_deref(),
            classification,
            graph: recipe.graph.drawing(),
        }
    }

    pub fn on_activity(&self) -> Arc<dyn Fn(String) + Send + Sync> {
        let observer = self.observer.clone();
        Arc::new(move |detail| {
            observer(&Event::Activity { detail: secrets::scrub(&detail).into_owned() });
        })
    }

    /// Dated by the run, so that every sitting makes the same commit of the same tree.
    pub fn commit(&self, tree: TreeId, parent: CommitId) -> Result<CommitId> {
        let Run { id, request, created_at, .. } = &self.run;
        let message = format!("{}\n\nMini-Ork-Run: {id}\n", request.title);
        self.site.repo.commit(tree, &[parent], &Author::mini_ork(*created_at), &message)
    }

    pub fn patch(&self, base: CommitId, tree: TreeId) -> Result<Vec<u8>> {
        self.site.repo.patch(self.site.repo.tree_of(base)?, tree)
    }

    pub fn write_patch(&self, path: &str, base: CommitId, tree: TreeId) -> Result<Artifact> {
        self.dir.write(path, self.patch(base, tree)?)
    }
}
