//! The operator's settings and the sandbox, on a runner.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::job::Job;
use crate::config::{Environment, yaml};
use crate::door::operator::{ConfigArg, Operator};
use crate::engine::Engine;
use crate::fault::bad_input;
use crate::lanes::Lanes;
use crate::workspace::{CommitId, Repo};

const OPERATOR_FILES: [&str; 2] = ["agents.yaml", "safety.yaml"];
/// The files through which a step commands later ones, and the event.
const RUNNER_FILES: [&str; 6] = [
    "GITHUB_ENV",
    "GITHUB_EVENT_PATH",
    "GITHUB_OUTPUT",
    "GITHUB_PATH",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
];

pub async fn engine(job: &Job<'_>, repo: &Repo, trusted: CommitId) -> Result<Engine> {
    let config = job.inputs.config.as_deref().map(|dir| config_dir(job, dir, repo, trusted));
    let operator = Operator::new(&job.env, ConfigArg::default().or(config.transpose()?), None)?;
    let mut agents = operator.agents()?;
    // All that jobs can add up is one repository's spending, so the lower cap is the one that binds.
    if let Some(cap) = agents.budget.per_repository_daily_usd {
        agents.budget.daily_cap_usd = agents.budget.daily_cap_usd.min(cap);
    }
    let lanes = Lanes::new(agents, &job.env);
    let private = private_paths(job);
    let sandbox = match operator.sandbox(&private).await {
        // The machine's security settings are ours to change only where it is thrown away.
        Err(error) if job.env.get("RUNNER_ENVIRONMENT") == Some("github-hosted") => {
            tracing::info!("preparing the sandbox: {error:#}");
            prepare_sandbox(&job.env).await.context(error)?;
            operator.sandbox(&private).await?
        }
        started => started?,
    };
    Ok(Engine { home: job.home.clone(), env: job.env.clone(), sandbox, lanes })
}

/// A `path` that the workflow names, as git would write it. `None` if it is outside the workspace.
pub fn in_repository(env: &Environment, path: &str) -> Option<String> {
    let within =
        env.path("GITHUB_WORKSPACE").and_then(|root| Path::new(path).strip_prefix(root).ok());
    let relative = within.or(Some(Path::new(path)).filter(|path| path.is_relative()))?;
    let names = relative.iter().filter(|name| *name != ".");
    Some(names.collect::<PathBuf>().to_string_lossy().into_owned())
}

/// The workspace may hold a pull request, which could switch the sandbox off or name a provider.
fn config_dir(job: &Job<'_>, named: &str, repo: &Repo, trusted: CommitId) -> Result<PathBuf> {
    let Some(dir) = in_repository(&job.env, named) else {
        ensure!(
            Path::new(named).is_dir(),
            bad_input!("the input `config`: {named} is not a directory")
        );
        return Ok(named.into());
    };
    let (copy, tree) = (job.scratch.path().join("config"), repo.tree_of(trusted)?);
    for name in OPERATOR_FILES.into_iter().flat_map(yaml::spellings) {
        if let Some(content) = repo.read(tree, &Path::new(&dir).join(&name).to_string_lossy())? {
            fs::create_dir_all(&copy)?;
            fs::write(copy.join(name), content)?;
        }
    }
    if !copy.exists() {
        return Err(bad_input!(
            "the input `config`: the base branch has no {} in `{dir}`; name the directory that holds them. Files that a step writes go under $RUNNER_TEMP",
            OPERATOR_FILES.join(" and no ")
        ));
    }
    Ok(copy)
}

/// `actions/checkout` leaves its token in `.git/config` or, from version 6, under `RUNNER_TEMP`.
fn private_paths(job: &Job<'_>) -> Vec<PathBuf> {
    let named =
        RUNNER_FILES.into_iter().chain(["RUNNER_TEMP"]).filter_map(|name| job.env.path(name));
    let git_dir = job.env.path("GITHUB_WORKSPACE").map(|workspace| workspace.join(".git"));
    let all: Vec<_> = named.chain(git_dir).chain([job.scratch.path().to_owned()]).collect();
    let is_covered = |path: &&PathBuf| all.iter().any(|dir| dir != *path && path.starts_with(dir));
    all.iter().filter(|path| !is_covered(path)).cloned().collect()
}

async fn prepare_sandbox(env: &Environment) -> Result<()> {
    let mut shell = tokio::process::Command::new("/bin/sh");
    shell.args(["-c", include_str!("prepare-sandbox.sh")]).env_clear();
    shell.envs(env.get("PATH").map(|path| ("PATH", path))).stdout(std::io::stderr());
    let status = shell.status().await?;
    ensure!(status.success(), "setting bubblewrap up failed too ({status})");
    Ok(())
}
