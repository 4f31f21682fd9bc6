//! Running one of a check's commands at a bench, with its output in the gate's log.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::log::Log;
use super::reading::Reading;
use super::{Task, artifacts};
use crate::engine::benches::{Bench, Purpose};
use crate::proof::start_services;
use crate::sandbox::{Command, Finished, Network, Stream};
use crate::store::RunDir;
use crate::text::{one_line, shorten};
use crate::workspace::TreeId;

const MAX_STDOUT_BYTES: usize = 64 << 20;
const MAX_QUOTED_BYTES: usize = 4_000;

/// One command, with the name that it goes by.
#[derive(Default)]
pub struct Probe<'a> {
    pub name: &'a str,
    pub argv: Vec<String>,
    /// The name is a path within the recipe, which goes after `argv`.
    pub is_script: bool,
    pub network: Network,
    /// If the node sets none.
    pub time_limit: Option<Duration>,
}

pub struct Trial {
    pub finished: Finished,
    pub stdout: Vec<u8>,
}

impl<'a> Probe<'a> {
    pub fn shell(command: &'a str) -> Self {
        Self { name: command, argv: Command::shell(command).argv, ..Self::default() }
    }

    /// Runs on exactly `tree`, with nothing left of the last command but its home directory.
    pub async fn run_on(&self, task: &Task<'_>, bench: &mut Bench, tree: TreeId) -> Result<Trial> {
        bench.worktree.switch(tree)?;
        artifacts::clear_desk(&bench.desk, &task.node.outputs)?;
        self.run(task, bench).await
    }

    /// The command is told nothing of which tree it is on, so that only the tree can make a difference.
    pub async fn run(&self, task: &Task<'_>, bench: &Bench) -> Result<Trial> {
        let (session, node, view) = (task.session, task.node, artifacts::view(task, bench)?);
        let mut argv = self.argv.clone();
        let recipe = view.env.get("MINI_ORK_RECIPE_DIR").filter(|_| self.is_script);
        argv.extend(recipe.map(|dir| format!("{dir}/{}", self.name)));
        let services = start_services(&session.site.settings.services);
        if !services.is_empty() {
            argv =
                [Command::shell(&format!("{services}\"$@\"")).argv, vec![node.name.clone()], argv]
                    .concat();
        }
        let env = [
            ("MINI_ORK_NODE", node.name.clone()),
            ("MINI_ORK_NODE_TYPE", "verifier".to_owned()),
            ("MINI_ORK_ROUND", task.round.to_string()),
        ];
        let command = Command {
            env: env.map(|(name, value)| (name.to_owned(), value)).into(),
            time_limit: node.time_limit.or(self.time_limit),
            network: self.network,
            ..Command::new(argv)
        };

        let side = if bench.purpose == Purpose::Base { "the base" } else { "the change" };
        let heading = format!("$ {} (round {}, on {side})\n", one_line(self.name, 200), task.round);
        let log = Log::new(session.dir.path().join(RunDir::log_name(&node.name)), heading);
        let mut stdout = Vec::new();
        let keep = |stream, bytes: &[u8]| {
            if stream == Stream::Stdout && stdout.len() <= MAX_STDOUT_BYTES {
                stdout.extend_from_slice(bytes);
            }
            log.append(bytes);
        };
        // The command is started first, so that the file is created while it loads.
        let running = session.engine.sandbox.stream(&view, &command, keep);
        let (finished, ()) = tokio::join!(biased; running, async { log.open() });
        let finished = finished?;
        log.end(&format!("[{}]", finished.exit))?;
        let is_whole = stdout.len() <= MAX_STDOUT_BYTES;
        ensure!(
            is_whole || !finished.exit.is_success(),
            "it printed more than {} MiB, so its answer is unknown",
            MAX_STDOUT_BYTES >> 20
        );
        Ok(Trial { finished, stdout })
    }
}

impl Trial {
    pub fn reading(&self) -> Reading {
        Reading::of(&self.finished, &String::from_utf8_lossy(&self.stdout))
    }

    /// Both streams, cut to what a finding can hold.
    pub fn excerpt(&self) -> String {
        shorten(self.finished.output.trim(), MAX_QUOTED_BYTES).into_owned()
    }
}
