//! One sitting at a run: what every stage needs, and how each records its work.

use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::{Delivery, Engine, Job, Site};
use crate::event::{Event, Status};
use crate::kickoff::Kickoff;
use crate::recipe::Recipe;
use crate::store::{Artifact, Entry, Lease, NodeKey, Run, RunDir};
use crate::text::digest;
use crate::workspace::{Author, CommitId, TreeId};

/// Is told of each event once it is durable.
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
}

/// What a node made, with the files and events that go on record along with it.
pub struct Made<T> {
    pub output: T,
    pub artifacts: Vec<Artifact>,
    pub events: Vec<Event>,
}

impl<'a> Session<'a> {
    pub async fn open(engine: &'a Engine, job: Job<'a>) -> Result<Self> {
        let Job { lease, site, delivery, observer, cancel } = job;
        let run = lease.store().run(lease.run_id()).await?;
        let kickoff =
            run.request.kickoff.as_deref().map(|text| Kickoff::parse("the kickoff", text));
        let session = Self {
            recipe: Recipe::recorded(&run.recipe)?,
            kickoff: kickoff.transpose()?.unwrap_or_default(),
            dir: RunDir::of(&engine.home, &run.id),
            engine,
            lease,
            site,
            delivery,
            observer,
            cancel,
            run,
        };
        if session.run.status == Status::Queued {
            session.start().await?;
        }
        Ok(session)
    }

    async fn start(&self) -> Result<()> {
        let request = &self.run.request;
        let kickoff = request
            .kickoff
            .as_ref()
            .map(|text| self.dir.write("kickoff.md", format!("{text}\n")))
            .transpose()?;
        let started =
            Event::Started { recipe: self.run.recipe.clone(), base: request.base.short() };
        let mut entries =
            vec![Entry::Event(&started), Entry::Status { status: Status::Running, note: None }];
        entries.extend(kickoff.iter().map(Entry::Artifact));
        self.write(&entries).await
    }

    /// Writes `entries`, and then shows the events among them.
    pub async fn write(&self, entries: &[Entry<'_>]) -> Result<()> {
        self.lease.write(entries).await?;
        for entry in entries {
            if let Entry::Event(event) = entry {
                (self.observer)(event);
            }
        }
        Ok(())
    }

    /// Does a node's `work`, unless it has been done before in this round on the same `inputs`.
    pub async fn checkpointed<T: Serialize + DeserializeOwned>(
        &self,
        node: &str,
        round: u32,
        inputs: &(impl Serialize + Sync),
        work: impl Future<Output = Result<Made<T>>>,
    ) -> Result<T> {
        let key = NodeKey {
            node: node.to_owned(),
            round,
            input_hash: digest(serde_json::to_vec(inputs)?),
        };
        if let Some(output) = self.lease.node_checkpoint(&key).await? {
            return Ok(output);
        }
        let started = Event::NodeStarted { node: node.to_owned(), round };
        self.write(&[
            Entry::Event(&started),
            Entry::Status { status: Status::Running, note: None },
        ])
        .await?;

        let Made { output, artifacts, events } = work.await?;
        let mut entries = vec![Entry::node(&key, &output)?];
        entries.extend(artifacts.iter().map(Entry::Artifact));
        entries.extend(events.iter().map(Entry::Event));
        self.write(&entries).await?;
        Ok(output)
    }

    pub fn on_activity(&self) -> Arc<dyn Fn(String) + Send + Sync> {
        let observer = self.observer.clone();
        Arc::new(move |detail| observer(&Event::Activity { detail }))
    }

    /// Dated by the run, so that every sitting makes the same commit of the same tree.
    pub fn commit(&self, tree: TreeId) -> Result<CommitId> {
        let Run { id, request, created_at, .. } = &self.run;
        let message = format!("{}\n\nMini-Ork-Run: {id}\n", request.title);
        self.site.repo.commit(tree, &[request.base], &Author::mini_ork(*created_at), &message)
    }

    pub fn write_patch(&self, path: &str, base: CommitId, tree: TreeId) -> Result<Artifact> {
        let repo = &self.site.repo;
        self.dir.write(path, repo.patch(repo.tree_of(base)?, tree)?)
    }
}
