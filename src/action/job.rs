//! What every kind of job begins with.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::inputs::Inputs;
use super::runner::{Level, Runner};
use super::{evidence, setup};
use crate::bot::{Bot, OwnerTips, Place, Summary, Workflow};
use crate::config::{Environment, Home};
use crate::door::signals::cancel_on_signal;
use crate::engine::Engine;
use crate::fault::bad_input;
use crate::github::{Access, Client, Repository, Server};
use crate::store::{Database, Progress, Store};
use crate::workspace::{Checkout, CommitId};

pub struct Job<'a> {
    pub env: Environment,
    pub runner: &'a Runner<'a>,
    started: Instant,
    pub inputs: Inputs,
    pub github: Client,
    pub home: Home,
    pub workflow: Workflow,
    /// Cancelled when the job is.
    pub cancel: CancellationToken,
    /// Holds all that this job writes, but for its evidence.
    pub scratch: TempDir,
    /// Outlasts this process, for the step that uploads it.
    evidence: PathBuf,
    engine: OnceCell<Arc<Engine>>,
    owner_tips: OwnerTips,
}

impl<'a> Job<'a> {
    /// An App's token lasts an hour, and the state must be saved with it.
    pub fn time_for_checks(&self) -> Duration {
        let wanted = self.inputs.wait_for_checks;
        let left = Duration::from_mins(50).saturating_sub(self.started.elapsed());
        if self.workflow.has_job_token { wanted } else { wanted.min(left) }
    }

    pub async fn start(
        env: &Environment,
        runner: &'a Runner<'a>,
        inputs: Inputs,
        repository: Option<Repository>,
    ) -> Result<Self> {
        let cancel = cancel_on_signal()?;
        let github = connect(env, &inputs, repository).await?;
        let temp = env.path("RUNNER_TEMP").unwrap_or_else(std::env::temp_dir);
        let scratch = TempDir::with_prefix_in("mini-ork-", &temp)
            .with_context(|| format!("creating a directory in {}", temp.display()))?;
        // Never one that jobs share: certifying leaves a mirror with no history.
        let home = scratch.path().join("home");
        let env = env.clone().with("MINI_ORK_HOME", home.to_string_lossy());
        let run = env.get("GITHUB_RUN_ID").unwrap_or("0");
        let workflow = Workflow {
            url: github.web_url(&format!("/actions/runs/{run}")),
            has_job_token: env.get("MINI_ORK_HAS_JOB_TOKEN") != Some("false"),
            test_command: inputs.test_command.clone(),
            checkout: workspace(&env),
            keeper: None,
        };
        Ok(Self {
            home: Home::locate(&env, Path::new("."))?,
            evidence: scratch.path().with_extension("evidence"),
            started: Instant::now(),
            engine: OnceCell::new(),
            owner_tips: OwnerTips::default(),
            env,
            runner,
            inputs,
            github,
            workflow,
            cancel,
            scratch,
        })
    }

    /// The repository, with an empty database.
    pub async fn place(&self) -> Result<Place> {
        let file = self.scratch.path().join(format!("{}.db", uuid::Uuid::new_v4().simple()));
        Ok(Place {
            github: self.github.clone(),
            store: Store::open(&Database::Sqlite(file), &self.home).await?,
            home: self.home.clone(),
            workflow: Some(self.workflow.clone()),
            public_url: None,
            owner_tips: self.owner_tips.clone(),
            progress: Progress::default(),
        })
    }

    /// Starts the sandbox and the lanes, with the operator's settings as `trusted` has them.
    pub async fn bot(&self, place: &Place, trusted: CommitId) -> Result<Bot> {
        let start = async || setup::engine(self, &place.mirror()?, trusted).await.map(Arc::new);
        Ok(Bot {
            engine: self.engine.get_or_try_init(start).await?.clone(),
            access: Arc::new(Access::Token(self.github.clone().into())),
            store: place.store.clone(),
            workflow: place.workflow.clone(),
            public_url: None,
            owner_tips: self.owner_tips.clone(),
        })
    }

    /// Gives the runner a run's result, and lays its evidence out for the upload.
    pub async fn report(&self, place: &Place, summary: &Summary, level: Level) -> Result<()> {
        self.runner.report(summary, level)?;
        if evidence::gather(place, &summary.run, &self.evidence).await? {
            // A workflow's run may upload no name twice, and may have several jobs for one run.
            let name =
                format!("mini-ork-{}-{:.4}", summary.run.id, uuid::Uuid::new_v4().to_string());
            self.runner.output("evidence-name", &name)?;
            self.runner.output("evidence", &self.evidence.to_string_lossy())?;
        }
        Ok(())
    }
}

async fn connect(env: &Environment, inputs: &Inputs, known: Option<Repository>) -> Result<Client> {
    let token = inputs.token.clone().ok_or_else(|| {
        bad_input!("the input `token` is empty, as it is when it names a secret that the job does not have. Leave it out, or write:\n\nwith:\n  token: ${{{{ secrets.YOURS || github.token }}}}")
    })?;
    let server = Server::from_env(env)?;
    if let Some(repository) = known {
        return Client::with_token(token, server, repository);
    }
    let name =
        env.get("GITHUB_REPOSITORY").ok_or_else(|| bad_input!("GITHUB_REPOSITORY is not set"))?;
    Client::for_name(token, server, name).await
}

/// The checkout that an earlier step made of this repository, if any did.
fn workspace(env: &Environment) -> Option<Checkout> {
    let dir = env.path("GITHUB_WORKSPACE").filter(|dir| dir.join(".git").exists())?;
    Checkout::discover(&dir).ok()
}
