//! Finding and loading the operator's settings.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::Result;

use super::stderr::warn_of;
use crate::config::{Agents, Environment, Home, Safety, Warning, yaml};
use crate::fault::bad_input;
use crate::sandbox::{Host, Sandbox};
use crate::workspace::Checkout;

const UNREAD_FILES: [&str; 3] = ["providers.yaml", "pricing.yaml", "agents.local.yaml"];

#[derive(Default, clap::Args)]
pub struct ConfigArg {
    /// Directory with agents.yaml and safety.yaml [default: the run home's config/, else
    /// ~/.config/mini-ork]
    #[arg(long, value_name = "DIR")]
    config: Option<PathBuf>,
}

impl ConfigArg {
    #[must_use]
    pub fn or(self, dir: Option<PathBuf>) -> Self {
        Self { config: self.config.or(dir) }
    }
}

/// The person who runs mini-ork, as opposed to the repository that it works on.
pub struct Operator<'a> {
    pub env: &'a Environment,
    pub home: Home,
    named_dir: Option<PathBuf>,
    /// What the repository being worked on has in git, and the operator therefore did not write.
    tracked: Vec<PathBuf>,
    safety: OnceLock<Safety>,
}

impl<'a> Operator<'a> {
    pub fn new(env: &'a Environment, arg: ConfigArg, checkout: Option<&Checkout>) -> Result<Self> {
        if let Some(dir) = arg.config.as_ref().filter(|dir| !dir.is_dir()) {
            return Err(bad_input!(
                "--config {}: not a directory; name the one that holds agents.yaml or safety.yaml",
                dir.display()
            ));
        }
        let home = Home::locate(env, checkout.map_or(Path::new("."), Checkout::root))?;
        let tracked = checkout.map(Checkout::tracked).transpose()?.unwrap_or_default();
        // A change could otherwise bring its own cached results, or a link for us to write through.
        if let Some(planted) = tracked.iter().find(|path| home.is_state(path)) {
            return Err(bad_input!(
                "the repository tracks {}, which is mini-ork's own state; remove it from git, or set MINI_ORK_HOME to a directory outside",
                planted.display()
            ));
        }
        Ok(Self { env, home, named_dir: arg.config, tracked, safety: OnceLock::new() })
    }

    pub fn agents(&self) -> Result<Agents> {
        warn_of(&self.unread_files());
        self.load("agents.yaml", Agents::parse)?.complete(self.env)
    }

    /// Read once, so that its warnings are given once.
    pub fn safety(&self) -> Result<&Safety> {
        if let Some(safety) = self.safety.get() {
            return Ok(safety);
        }
        let safety = self.load("safety.yaml", yaml::parse_or_default)?;
        Ok(self.safety.get_or_init(|| safety))
    }

    /// What `--config` named.
    pub fn named_dir(&self) -> Result<Option<PathBuf>> {
        Ok(self.named_dir.as_ref().map(std::path::absolute).transpose()?)
    }

    /// Starts the sandbox that `safety.yaml` describes, with our own state and `secrets` hidden.
    pub async fn sandbox(&self, secrets: &[PathBuf]) -> Result<Sandbox> {
        let safety = self.safety()?;
        self.home.create()?;
        self.start_sandbox(safety, secrets).await
    }

    pub async fn start_sandbox(&self, safety: &Safety, secrets: &[PathBuf]) -> Result<Sandbox> {
        let mut private = self.config_dirs();
        private.push(self.home.dir().to_owned());
        private.extend_from_slice(secrets);
        Sandbox::start(safety, Host { env: self.env, program: std::env::current_exe()?, private })
            .await
    }

    fn config_dirs(&self) -> Vec<PathBuf> {
        match &self.named_dir {
            Some(dir) => vec![dir.clone()],
            None => [self.home.config()].into_iter().chain(self.env.user_config_dir()).collect(),
        }
    }

    fn load<T: Default>(
        &self,
        name: &str,
        parse: impl Fn(&str, &str, &mut Vec<Warning>) -> Result<T>,
    ) -> Result<T> {
        let mut warnings = Vec::new();
        let found = self.read(name, parse, &mut warnings);
        warn_of(&warnings);
        Ok(found?.map_or_default(|(_, settings)| settings))
    }

    /// The settings in the file called `name`, with its place, if there is one.
    pub fn read<T>(
        &self,
        name: &str,
        parse: impl Fn(&str, &str, &mut Vec<Warning>) -> Result<T>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Option<(String, T)>> {
        for file in self.files_called(name) {
            let place = file.display().to_string();
            if self.named_dir.is_none() && self.comes_from_repository(&file)? {
                warnings.push(format!(
                    "ignoring {place}, since the repository tracks it; name its directory with --config to use it"
                ));
                continue;
            }
            let text = fs::read_to_string(&file)
                .map_err(|error| bad_input!("cannot read {place}: {error}"))?;
            return parse(&place, &text, warnings).map(|settings| Some((place, settings)));
        }
        Ok(None)
    }

    /// A warning for each file in which the original kept what `agents.yaml` now holds.
    pub fn unread_files(&self) -> Vec<Warning> {
        let files = UNREAD_FILES.into_iter().flat_map(|name| self.files_called(name));
        files
            .map(|file| {
                format!("{} has no effect; move what it says to agents.yaml", file.display())
            })
            .collect()
    }

    /// Those that exist, with the one that counts first.
    fn files_called(&self, name: &str) -> Vec<PathBuf> {
        let within = |dir: PathBuf| yaml::spellings(name).map(|name| dir.join(name));
        self.config_dirs().into_iter().flat_map(within).filter(|file| file.exists()).collect()
    }

    /// A tracked link or submodule on the way to the file counts as much as the file itself.
    fn comes_from_repository(&self, file: &Path) -> Result<bool> {
        let real = file.canonicalize()?;
        Ok(self.tracked.iter().any(|path| file.starts_with(path) || real.starts_with(path)))
    }
}
