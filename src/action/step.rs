//! The Action as a step of CI: it keeps no state, and its exit code is the verdict's.

use anyhow::Result;

use super::job::Job;
use super::runner::Level;
use super::{attend, setup};
use crate::bot::{Place, Summary};
use crate::door::exit::Exit;
use crate::door::kickoff::read_kickoff;
use crate::event::Status;
use crate::fault::bad_input;
use crate::kickoff::Kickoff;
use crate::store::Candidate;
use crate::verdict::Verdict;
use crate::workspace::CommitId;

impl Job<'_> {
    pub async fn certify(&self, candidate: &Candidate) -> Result<Exit> {
        let place = self.place().await?;
        let fork = place.fetch_change(candidate).await?;
        let Some(run) = place.certify(candidate, fork).await? else {
            return self.runner.pass("The base branch's settings say `certify.enabled: false`.");
        };
        let bot = self.bot(&place, fork.tip).await?;
        let worked = self.cancel.run_until_cancelled(Box::pin(attend::drain(&bot))).await;
        let exit = self.conclude(&place, &place.summary(&run).await?).await?;
        worked.map_or(Ok(Exit::Interrupted), |worked| worked.map(|()| exit))
    }

    pub async fn work_on_kickoff(&self, path: &str) -> Result<Exit> {
        let place = self.place().await?;
        let base = place.base().await?;
        let kickoff = self.read_kickoff(&place, base.tip, path)?;
        let bot = self.bot(&place, base.tip).await?;
        let mut share = self.share(&place, self.own_name()).await?;
        let recipe = self.inputs.recipe.as_deref();
        let errand = bot.run_errand(&place, base, kickoff, recipe, self.cancel.clone());
        let summary = share.kept_current(Box::pin(errand)).await;
        share.save().await;
        self.conclude(&place, &summary?).await
    }

    /// From the workspace, where an earlier step may have written it, or else from the base branch.
    fn read_kickoff(&self, place: &Place, base: CommitId, path: &str) -> Result<Kickoff> {
        let file = self.env.path("GITHUB_WORKSPACE").unwrap_or_default().join(path);
        let is_pull_request =
            self.env.get("GITHUB_EVENT_NAME").is_some_and(|name| name.starts_with("pull_request"));
        let Some(path) =
            setup::in_repository(&self.env, path).filter(|_| is_pull_request || !file.exists())
        else {
            return read_kickoff(&file);
        };
        let mirror = place.mirror()?;
        let text = mirror.read_text(mirror.tree_of(base)?, &path)?;
        let text = text.ok_or_else(|| {
            bad_input!("the input `kickoff`: the base branch has no file `{path}`")
        })?;
        Kickoff::parse(&path, &text)
    }

    async fn conclude(&self, place: &Place, summary: &Summary) -> Result<Exit> {
        let passes = summary.verdict == Verdict::Proven || summary.is_waived;
        self.report(place, summary, if passes { Level::Notice } else { Level::Error }).await?;
        Ok(match summary.run.status {
            Status::Cancelled => Exit::Interrupted,
            Status::Waiting => Exit::Waiting,
            _ if passes => Exit::Done,
            _ => Exit::Verdict(summary.verdict),
        })
    }
}
