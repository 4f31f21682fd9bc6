//! Running repository code and agents' commands where they can do no harm.

mod bubblewrap;
mod command;
mod excerpt;
mod process;
mod proxy;
pub mod relay;
mod toolchains;
mod usage;
mod view;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use self::bubblewrap::Bubblewrap;
pub use self::command::{Command, Exit, Finished, Limit, Network, Stream};
pub use self::excerpt::Excerpt;
use self::proxy::{AllowList, Proxy};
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
    allowed_hosts: Arc<AllowList>,
    limits: Limits,
}

impl Sandbox {
    /// Sets the sandbox up, and starts it once to see that it works on this machine.
    pub async fn start(safety: &Safety, host: Host<'_>) -> Result<Self> {
        let variables = toolchains::variables(host.env);
        let bubblewrap = match safety.sandbox {
            Isolation::Bubblewrap => Some(Bubblewrap::new(safety, host)?),
            Isolation::None => None,
        };
        let allowed_hosts = Arc::new(AllowList::new(&safety.allowed_hosts));
        let sandbox =
            Self(Arc::new(Shared { bubblewrap, variables, allowed_hosts, limits: safety.limits }));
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

        let (running, proxy) = if let Some(bubblewrap) = &self.0.bubblewrap {
            let proxy = match command.network {
                Network::AllowedHosts => Some(Proxy::start(self.0.allowed_hosts.clone())?),
                Network::Off => None,
            };
            let socket = proxy.as_ref().map(Proxy::socket);
            let launch = bubblewrap.launch(view, command, variables, socket.as_deref())?;
            (process::start_tied(launch, command).await?, proxy)
        } else {
            (process::start_bare(command, &view.tree.join(&command.dir), &variables)?, None)
        };
        let mut finished = process::watch(running, command, self.0.limits, on_output).await?;
        finished.refused_hosts = proxy.map(Proxy::into_refused).unwrap_or_default();
        Ok(finished)
    }

    async fn probe(&self) -> Result<()> {
        let empty = tempfile::tempdir()?;
        let view = View::new(empty.path(), Path::new("/workspace"), empty.path());
        self.run(&view, &Command::new(["true"])).await.map(drop).map_err(|error| {
            bad_input!(
                "{error:#}\nbubblewrap needs user namespaces. On Ubuntu 24.04 and later, run \
                 `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`; for containers, see \
                 docs/security.md"
            )
        })
    }
}
