//! A node's work, and one provider's attempt at it.

use std::borrow::Cow;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::Meter;
use crate::config::Provider;
use crate::recipe::NodeType;
use crate::sandbox::{Command, Finished, Sandbox, Stream, View};
use crate::secrets;
use crate::store::Dispatch;
use crate::text::{digest, one_line};
use crate::workspace::{CommitId, Repo};

/// One node's work, and the place in which to do it.
pub struct Assignment<'a> {
    pub node: &'a str,
    pub node_type: NodeType,
    /// Whether what the agent leaves in the worktree is wanted.
    pub keeps_edits: bool,
    pub lane: &'a str,
    /// The provider to try before the lane's others.
    pub routed_to: Option<&'a str>,
    pub round: u32,
    pub prompt: &'a str,
    /// The agent is shown its images.
    pub kickoff: &'a str,
    /// Instruction files come from here, so that no patch can brief its own reviewer.
    pub base: (&'a Repo, CommitId),
    pub sandbox: &'a Sandbox,
    pub view: &'a View,
    pub meter: Meter<'a>,
    /// Gets every message and tool result, as they come.
    pub transcript: PathBuf,
    /// A directory, made when needed, from which a conversation that was cut short goes on. It is
    /// for the caller to remove once the answer is safe.
    pub journal: PathBuf,
    pub on_activity: &'a (dyn Fn(String) + Send + Sync),
    /// Called once for each provider that is tried.
    pub on_dispatch: &'a (dyn Fn(Dispatch) + Send + Sync),
}

pub(super) struct Attempt<'a> {
    pub assignment: &'a Assignment<'a>,
    /// Even an issue may quote a secret.
    pub prompt: Cow<'a, str>,
    record: Mutex<Dispatch>,
}

impl<'a> Attempt<'a> {
    pub fn new(assignment: &'a Assignment<'a>, name: &str, provider: &Provider) -> Self {
        let prompt = secrets::scrub(assignment.prompt);
        let record = Dispatch {
            lane: assignment.lane.to_owned(),
            provider: name.to_owned(),
            model: provider.model_name().map(Into::into),
            transport: provider.transport(),
            prompt_hash: digest(prompt.as_bytes()),
            ..Dispatch::default()
        };
        Self { assignment, prompt, record: record.into() }
    }

    pub fn record(&self) -> MutexGuard<'_, Dispatch> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn report(self, failure: Option<&anyhow::Error>) {
        let record = self.record.into_inner().unwrap_or_else(PoisonError::into_inner);
        let failure = failure.map(|error| format!("{error:#}"));
        (self.assignment.on_dispatch)(Dispatch { failure, ..record });
    }

    pub fn announce(&self, activity: &str) {
        (self.assignment.on_activity)(one_line(&secrets::scrub(activity), 120));
    }

    pub fn transcribe(&self, entry: &impl serde::Serialize) -> Result<()> {
        self.assignment.transcript.parent().map(std::fs::create_dir_all).transpose()?;
        let mut options = std::fs::File::options();
        let mut file = options.create(true).append(true).open(&self.assignment.transcript)?;
        let line = serde_json::to_string(entry)? + "\n";
        Ok(file.write_all(secrets::scrub(&line).as_bytes())?)
    }

    /// Runs `command` in the sandbox, and notes the hosts that it was refused.
    pub async fn run(
        &self,
        view: &View,
        command: &Command,
        on_output: impl FnMut(Stream, &[u8]) + Send,
    ) -> Result<Finished> {
        const MAX_HOSTS: usize = 20;
        let finished = self.assignment.sandbox.stream(view, command, on_output).await?;
        let noted = &mut self.record().refused_hosts;
        noted.extend(finished.refused_hosts.iter().take(MAX_HOSTS - noted.len()).cloned());
        Ok(finished)
    }
}
