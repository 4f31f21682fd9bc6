//! One repository, with the means to act on it.

use anyhow::Result;
use axum::http::StatusCode;

use super::outbox::Outbox;
use super::{OwnerTips, Workflow};
use crate::config::{Home, PublicUrl, RepoSettings, Warning};
use crate::engine::{Report, Site};
use crate::github::Client;
use crate::store::{IssueRun, Progress, Run, RunDir, RunId, Store};
use crate::text::patterns;
use crate::workspace::{CommitId, Repo};

patterns! {
    OUR_BRANCH = r"^mini-ork/issue-(\d+)(-|$)";
}

#[derive(Clone)]
pub struct Place {
    pub github: Client,
    pub store: Store,
    pub home: Home,
    pub workflow: Option<Workflow>,
    pub public_url: Option<PublicUrl>,
    pub owner_tips: OwnerTips,
    /// That of the sitting at a run, if this is for one.
    pub progress: Progress,
}

/// Where a run would start from.
pub struct Base {
    pub branch: String,
    pub tip: CommitId,
    pub settings: RepoSettings,
    pub warnings: Vec<Warning>,
}

/// The issue that a branch of this name would be for.
pub fn issue_of_branch(branch: &str) -> Option<i64> {
    OUR_BRANCH.captures(branch)?[1].parse().ok()
}

/// The issue whose run a pull request would belong to, by the name of its branch.
pub async fn issue_of_pull(github: &Client, number: i64) -> Result<Option<i64>> {
    Ok(github.pull(number).await?.own_branch().and_then(issue_of_branch))
}

impl Place {
    pub(super) fn outbox(&self) -> Outbox<'_> {
        Outbox {
            store: &self.store,
            github: &self.github,
            progress: &self.progress,
            may_forget: self.workflow.is_some(),
        }
    }

    pub(super) fn id(&self) -> i64 {
        self.github.repository().id
    }

    /// Returns once what the database holds would survive this machine.
    pub(super) async fn secure(&self) -> Result<()> {
        match self.workflow.as_ref().and_then(|workflow| workflow.keeper.as_ref()) {
            Some(keeper) => keeper.save().await,
            None => Ok(()),
        }
    }

    /// The service's page of `run`.
    pub(super) fn page_of(&self, run: &RunId) -> Option<String> {
        Some(self.public_url.as_ref()?.at(&format!("/runs/{run}")))
    }

    /// Where the evidence of `run` is: on its page, or among the artifacts of the workflow's run.
    pub(super) fn details_of(&self, run: &RunId) -> Option<String> {
        self.page_of(run).or_else(|| Some(self.workflow.as_ref()?.url.clone()))
    }

    pub(super) fn test_command(&self) -> Option<String> {
        self.workflow.as_ref()?.test_command.clone()
    }

    pub fn report_of<'a>(&self, run: &'a Run) -> Report<'a> {
        Report::of(run, &RunDir::of(&self.home, &run.id))
    }

    pub fn mirror(&self) -> Result<Repo> {
        Repo::mirror(&self.home.mirrors().join(format!("{}.git", self.id())))
    }

    /// The repository that holds what `run` makes.
    pub fn objects_of(&self, run: &RunId) -> Result<Repo> {
        self.mirror()?.lend(&RunDir::of(&self.home, run).objects())
    }

    /// Brings `branch` into the mirror, and returns its tip.
    pub async fn fetch(&self, branch: &str) -> Result<CommitId> {
        let remote = self.github.remote().await?;
        self.mirror()?.fetch(&remote, branch)
    }

    /// Brings in a commit of `reference`, even if that has been rewritten or deleted since.
    pub async fn obtain(&self, commit: CommitId, reference: &str) -> Result<()> {
        let mirror = self.mirror()?;
        if mirror.has(commit)? {
            return Ok(());
        }
        let remote = self.github.remote().await?;
        mirror.fetch_ref(&remote, reference)?;
        if mirror.has(commit)? { Ok(()) } else { mirror.fetch_commit(&remote, commit) }
    }

    pub async fn base(&self) -> Result<Base> {
        let read = async |branch: String| -> Result<Base> {
            let (tip, mut warnings) = (self.fetch(&branch).await?, Vec::new());
            Ok(Base { settings: self.settings(tip, &mut warnings).await?, branch, tip, warnings })
        };
        let default = read(self.github.repository().default_branch.clone()).await?;
        match default.settings.base.clone().filter(|branch| *branch != default.branch) {
            // That branch's own file says how to test it, but may be older than the choice of label.
            Some(branch) => {
                let mut base = read(branch).await?;
                base.settings.label = default.settings.label;
                Ok(base)
            }
            None => Ok(default),
        }
    }

    /// Where `run` works, with the settings that `tip` has.
    pub(super) async fn site(&self, run: &RunId, tip: CommitId) -> Result<Site> {
        let repo = self.objects_of(run)?;
        self.store.unpack_parcels(run, &repo).await?;
        self.site_on(repo, tip).await
    }

    pub(super) async fn site_on(&self, repo: Repo, tip: CommitId) -> Result<Site> {
        let checkout = self.workflow.as_ref().and_then(|workflow| workflow.checkout.as_ref());
        Ok(Site {
            settings: self.settings(tip, &mut Vec::new()).await?,
            repo,
            checkout: checkout.map(|checkout| checkout.root().to_owned()),
            cache: self.home.cache().join(self.id().to_string()),
        })
    }

    /// The latest run of an issue or a pull request. One that a person has opened from a run's
    /// branch becomes that run's.
    pub(super) async fn run_on(&self, number: i64) -> Result<Option<IssueRun>> {
        if let Some(run) = self.store.runs_on(self.id(), number).await?.into_iter().next() {
            return Ok(Some(run));
        }
        let pull = match self.github.pull(number).await {
            Err(error) if error.is_refusal_with(StatusCode::NOT_FOUND) => return Ok(None),
            pull => pull?,
        };
        let Some(issue) = pull.own_branch().and_then(issue_of_branch) else { return Ok(None) };
        for run in self.store.runs_on(self.id(), issue).await? {
            if run.pull.is_none()
                && self.store.run(&run.run).await?.branch.as_deref() == pull.own_branch()
            {
                self.store.set_pull(&run.run, number).await?;
                return Ok(Some(IssueRun { pull: Some(number), ..run }));
            }
        }
        Ok(None)
    }
}
