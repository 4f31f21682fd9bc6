//! Running repository code and agents' commands where they can do no harm.

mod bubblewrap;
mod command;
mod diagnosis;
mod doors;
mod egress;
mod excerpt;
mod hosts;
mod layer;
mod process;
mod proxy;
pub mod relay;
mod system;
mod toolchains;
mod trust;
mod usage;
mod view;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use self::bubblewrap::Bubblewrap;
pub use self::command::{Command, Exit, Finished, Limit, Network, Stream};
use self::doors::Doors;
pub use self::doors::private_dir;
pub use self::egress::Egress;
pub use self::excerpt::Excerpt;
pub use self::view::{Access, Mount, View};
use crate::config::{Environment, Isolation, Limits, Safety};
use crate::fault::bad_input;
use crate::workspace::Worktree;

/// What the sandbox needs to know about the program that starts it.
pub struct Host<'a> {
    pub env: &'a Environment,
    /// The `mini-ork` binary, which serves as the relay inside.
    pub program: PathBuf,
    /// Files and directories to hide, even if they lie within a toolchain.
    pub private: Vec<PathBuf>,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    /// Absent under the operator's explicit `sandbox: none`.
    bubblewrap: Option<Bubblewrap>,
    variables: BTreeMap<String, String>,
    limits: Limits,
}

impl Sandbox {
    /// Sets the sandbox up, and starts it once to see that it works on this machine.
    pub async fn start(safety: &Safety, host: Host<'_>) -> Result<Self> {
        let mut variables = toolchains::variables(host.env);
        let bubblewrap = match safety.sandbox {
            Isolation::Bubblewrap => {
                let bubblewrap = Bubblewrap::new(safety, host)?;
                variables.extend(bubblewrap.variables.clone());
                Some(bubblewrap)
            }
            Isolation::None => {
                variables.extend(network_variables(host.env));
                None
            }
        };
        let sandbox = Self(Arc::new(Shared { bubblewrap, variables, limits: safety.limits }));
        if sandbox.isolates() {
            sandbox.probe().await?;
        }
        Ok(sandbox)
    }

    /// False under `sandbox: none`, where a tree is seen at its real path and mounts have no effect.
    pub fn isolates(&self) -> bool {
        self.0.bubblewrap.is_some()
    }

    pub fn limits(&self) -> Limits {
        self.0.limits
    }

    /// Shows a new `worktree` at `shown_at`, with a git directory of its own and `home` as `$HOME`.
    pub fn enclose(&self, worktree: &Worktree, shown_at: &Path, home: &Path) -> Result<View> {
        std::fs::create_dir_all(home).with_context(|| format!("creating {}", home.display()))?;
        if !self.isolates() {
            worktree.create_private_git_dir(None)?;
            return Ok(View::new(worktree.dir(), worktree.dir(), home));
        }
        let history_inside = Path::new(bubblewrap::HISTORY);
        let history = worktree.create_private_git_dir(Some(history_inside))?;
        let mut view = View::new(worktree.dir(), shown_at, home);
        view.mounts.push(Mount::new(history, history_inside, Access::ReadOnly));
        Ok(view)
    }

    /// What `$HOME` is for a command in `view`.
    pub fn home_in<'a>(&self, view: &'a View) -> &'a Path {
        if self.isolates() { Path::new(bubblewrap::HOME) } else { &view.home }
    }

    /// Runs `command` to its end. An error means that it could not be started at all.
    ///
    /// Dropping the future kills the command and everything it started.
    pub async fn run(&self, view: &View, command: &Command) -> Result<Finished> {
        self.stream(view, command, |_, _| {}).await
    }

    /// Like [`Self::run`], and hands all output to `on_output` as it arrives.
    pub async fn stream(
        &self,
        view: &View,
        command: &Command,
        on_output: impl FnMut(Stream, &[u8]) + Send,
    ) -> Result<Finished> {
        let mut variables = self.0.variables.clone();
        variables.insert("HOME".to_owned(), self.home_in(view).to_string_lossy().into_owned());
        variables.extend(view.env.clone());
        variables.extend(command.env.clone());

        let (running, doors) = if let Some(bubblewrap) = &self.0.bubblewrap {
            let doors = bubblewrap.open_doors(command)?;
            let launch = bubblewrap.launch(view, command, variables, doors.as_ref())?;
            (process::start_tied(launch, command).await?, doors)
        } else {
            variables.extend(command.private_env.clone());
            (process::start_bare(command, &view.tree.join(&command.dir), &variables)?, None)
        };
        let mut finished = process::watch(running, command, self.0.limits, on_output).await?;
        finished.refused_hosts = doors.map_or_default(Doors::close);
        Ok(finished)
    }

    /// Runs `command` in an empty tree, with `tools` shown beside the toolchains.
    pub async fn try_out(&self, command: &Command, tools: &[PathBuf]) -> Result<Finished> {
        let empty = tempfile::tempdir()?;
        let view = View::new(empty.path(), Path::new("/workspace"), empty.path());
        self.run(&View { tools: tools.to_vec(), ..view }, command).await
    }

    async fn probe(&self) -> Result<()> {
        match self.try_out(&Command::new(["true"]), &[]).await {
            Ok(probe) if probe.exit.is_success() => Ok(()),
            Ok(Finished { exit, output, .. }) => {
                Err(bad_input!("in the sandbox, `true` {exit}: {}", output.trim()))
            }
            Err(error) => Err(bad_input!("{error:#}\n{}", diagnosis::remedy(Path::new("/")))),
        }
    }
}

/// With no sandbox there is no proxy of ours, so a command finds its way as the operator's would.
fn network_variables(env: &Environment) -> BTreeMap<String, String> {
    let is_about_network = |name: &str| {
        name.to_ascii_lowercase().ends_with("_proxy")
            || egress::CA_VARIABLES.contains(&name)
            || hosts::MIRROR_VARIABLES.contains(&name)
    };
    let variables = env.variables().filter(move |(name, _)| is_about_network(name));
    let mut variables: BTreeMap<_, _> =
        variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    // The model gateway is on loopback.
    let egress = Egress::new(env);
    for name in ["no_proxy", "NO_PROXY"].into_iter().filter(|_| egress.has_proxy()) {
        variables.insert(name.to_owned(), egress.direct_hosts().to_owned());
    }
    variables
}
