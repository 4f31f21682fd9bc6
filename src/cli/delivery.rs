//! Delivering to a user's own repository. It never merges, and never moves a branch that is there.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;

use super::local::Local;
use crate::config::DeliveryKind;
use crate::engine::{Delivered, Delivery};
use crate::event::Event;
use crate::store::{Run, RunDir};
use crate::text::one_line;
use crate::verdict::Verdict;
use crate::workspace::{CommitId, Repo};

const PUSH_TIME_LIMIT: Duration = Duration::from_mins(10);

pub struct ToCheckout<'a> {
    pub local: &'a Local<'a>,
    pub from: &'a Repo,
}

#[async_trait]
impl Delivery for ToCheckout<'_> {
    fn approvals(&self) -> usize {
        0
    }

    /// Unproven work stays in the run directory, out of the user's repository.
    async fn propose(&self, _: &Run, _: CommitId) -> Result<()> {
        Ok(())
    }

    async fn announce(&self, verdict: Verdict) -> Result<()> {
        super::terminal::say(&Event::Judged { verdict }.to_string());
        Ok(())
    }

    async fn set_aside(&self, run: &Run, head: CommitId) -> Result<Option<String>> {
        self.branch(&format!("mini-ork-unproven/{}", run.id), head).map(Some)
    }

    async fn deliver(&self, run: &Run, head: CommitId, kind: DeliveryKind) -> Result<Delivered> {
        let name = format!("mini-ork/{}", run.id);
        if kind == DeliveryKind::Bundle {
            let bundle = RunDir::of(self.local.home(), &run.id).path().join(RunDir::BUNDLE);
            let note = format!("To take it: git fetch '{}' {name}:{name}", bundle.display());
            return Ok(Delivered::Done { branch: None, note: Some(note) });
        }
        let failed = |branch, error| Delivered::Failed {
            branch,
            reason: format!("The delivery failed: {error:#}"),
        };
        let branch = match self.branch(&name, head) {
            Ok(branch) => branch,
            Err(error) => return Ok(failed(None, error)),
        };
        if kind != DeliveryKind::Push {
            return Ok(Delivered::Done { branch: Some(branch), note: None });
        }
        Ok(match self.push(&branch, head).await {
            Ok(remote) => {
                Delivered::Done { branch: Some(branch), note: Some(format!("Pushed to {remote}.")) }
            }
            Err(error) => failed(Some(branch), error),
        })
    }
}

impl ToCheckout<'_> {
    /// A run that was taken up again may have a new commit, and the user may have worked on the old one.
    fn branch(&self, name: &str, head: CommitId) -> Result<String> {
        let checkout = &self.local.checkout;
        for branch in [name.to_owned(), format!("{name}-{}", head.short())] {
            let reference = format!("refs/heads/{branch}");
            match checkout.resolve(&reference) {
                Ok(tip) if checkout.repo().contains(tip, head).unwrap_or(false) => {
                    return Ok(branch);
                }
                Ok(_) => {}
                Err(_) => {
                    return checkout.repo().adopt(self.from, head, &reference).map(|()| branch);
                }
            }
        }
        bail!("the branch {name} is taken by other work; rename it")
    }

    /// By the user's own git, which knows their credentials. Hooks would run outside the sandbox.
    async fn push(&self, branch: &str, head: CommitId) -> Result<String> {
        let checkout = &self.local.checkout;
        let remote = checkout
            .push_remote()?
            .context("there is no remote to push to; add one named origin")?;
        let mut git = tokio::process::Command::new("git");
        git.current_dir(checkout.root()).args([
            "-c",
            "core.hooksPath=/dev/null",
            "push",
            "--quiet",
            "--",
        ]);
        git.args([&remote, &format!("{head}:refs/heads/{branch}")])
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let pushing = self.local.cancel.run_until_cancelled(git.output());
        let output = tokio::time::timeout(PUSH_TIME_LIMIT, pushing)
            .await
            .context("`git push` did not end")?;
        let output = output.context("`git push` was interrupted")?.context("cannot run git")?;
        ensure!(
            output.status.success(),
            "`git push` says: {}",
            one_line(&String::from_utf8_lossy(&output.stderr), 400)
        );
        Ok(remote)
    }
}
