//! Judging someone's pull request, or a merge queue's commit.

use anyhow::Result;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::checks::{self, Approval};
use super::consent::Waiver;
use super::place::issue_of_branch;
use super::{Bot, Place, work};
use crate::config::CertifyMode;
use crate::engine::Job;
use crate::event::Status;
use crate::fault::is_bad_input;
use crate::github::{Error, Fork, Progress};
use crate::proof;
use crate::recipe::Recipe;
use crate::store::{
    Candidate, Choice, Decision, Entry, IssueRun, Lease, NewRun, Request, Revision, Run, RunId,
};
use crate::verdict::{Claim, Verdict};

/// What was settled about a change before it was judged.
#[derive(Default, Serialize, Deserialize)]
struct Terms {
    waiver: Option<Waiver>,
    is_exempt: bool,
    has_passed_before: bool,
    mode: CertifyMode,
    /// The bot has made this pull request, and posts its own check runs on it.
    is_the_bots: bool,
}

/// Whether to judge a change that has a verdict on the same terms already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    Always,
    IfChanged,
}

/// In the Action, the job that certifies does this, and the bot's job runs nobody else's code.
pub async fn on_pull(place: &Place, cause: &str, number: i64) -> Result<()> {
    let pull = place.github.pull(number).await?;
    if pull.is_open() {
        return if_enabled(place, cause, &Candidate::from(&pull)).await;
    }
    stop_judging(place, cause, number, "closing the pull request").await
}

pub async fn if_enabled(place: &Place, cause: &str, candidate: &Candidate) -> Result<()> {
    if place.workflow.is_some() {
        return Ok(());
    }
    let tip = place.fetch(&candidate.base_branch).await?;
    let queued = async {
        // A merge queue wants the checks of our own pull requests again, whatever is enabled.
        let is_ours =
            candidate.queued_on.is_some() && place.run_on(candidate.number).await?.is_some();
        if is_ours || place.settings(tip, &mut Vec::new()).await?.certify.enabled == Some(true) {
            let fork = place.fetch_history(candidate).await?;
            place.queue_certification(cause, candidate, fork, Repeat::IfChanged).await?;
        }
        Ok(())
    };
    match queued.await {
        Err(error) if is_bad_input(&error) => {
            if checks::belong_to_a_run(place, candidate.head).await? {
                return Ok(());
            }
            let check = checks::cannot_judge(&format!("{error:#}"));
            let marker = format!("{}/{}/cannot-judge/{tip}", place.id(), candidate.head);
            place.outbox().check_run(&marker, candidate.head, &check).await.map(drop)
        }
        queued => queued,
    }
}

/// A merge queue's runs go on: the queue, and not the pull request, says when those are stale.
async fn stop_judging(place: &Place, cause: &str, number: i64, actor: &str) -> Result<()> {
    for earlier in place.store.certifications_of(place.id(), number).await? {
        let status = place.store.run(&earlier.run).await?.status;
        let is_queued = earlier.candidate.is_some_and(|candidate| candidate.queued_on.is_some());
        if matches!(status, Status::Queued | Status::Running) && !is_queued {
            let stop =
                Decision { actor: actor.to_owned(), choice: Choice::Reject { reason: None } };
            place.store.decide(&earlier.run, &format!("{cause}/{}", earlier.run), &stop).await?;
        }
    }
    Ok(())
}

impl Place {
    /// Queues the Action's one run, unless the base's settings have switched certifying off.
    pub async fn certify(&self, candidate: &Candidate, fork: Fork) -> Result<Option<RunId>> {
        if self.settings(fork.tip, &mut Vec::new()).await?.certify.enabled == Some(false) {
            return Ok(None);
        }
        self.queue_certification("job", candidate, fork, Repeat::Always).await.map(Some)
    }

    pub(super) async fn queue_certification(
        &self,
        cause: &str,
        candidate: &Candidate,
        Fork { base, tip }: Fork,
        repeat: Repeat,
    ) -> Result<RunId> {
        let (mirror, mut warnings) = (self.mirror()?, Vec::new());
        let settings = self.settings(tip, &mut warnings).await?;
        let consent = self.consent(candidate, &mut warnings).await?;
        warnings.extend(self.attach(&mirror, base, Some(candidate.head)).await?);
        let changes = mirror.changes(mirror.tree_of(base)?, mirror.tree_of(candidate.head)?)?;
        let paths = changes.iter().map(|change| change.path.as_str());
        let code: Vec<_> = paths.filter(|path| !proof::is_prose(path)).collect();
        let is_exempt = !code.is_empty() && settings.certify.exempts(code.iter().copied());
        let claim = if code.is_empty() {
            Claim::Docs
        } else if code.iter().all(|path| proof::is_test_side(path)) {
            Claim::Tests
        } else if consent.is_refactor {
            Claim::Refactor
        } else {
            Claim::Fix
        };
        let request = Request {
            settings_from: tip,
            claim,
            test_command: self.test_command(),
            accepts_test_changes: consent.accepts_test_changes,
            warnings,
            // The description is no kickoff: by naming a test, its author would accept changing it.
            ..Request::new(format!("Pull request {}", candidate.number), None, base)
        };

        let earlier = self.store.certifications_of(self.id(), candidate.number).await?;
        if let Some(same) = earlier.iter().find(|run| run.webhook_id == cause) {
            return Ok(same.run.clone());
        }
        if let Some(last) = earlier.first().filter(|run| run.candidate.as_ref() == Some(candidate))
        {
            let Run { request: old, .. } = self.store.run(&last.run).await?;
            let terms = |it: &Request| (it.base, it.claim, it.accepts_test_changes);
            let was_stopped = self.store.rejection(&last.run).await?.is_some();
            if repeat == Repeat::IfChanged && terms(&old) == terms(&request) && !was_stopped {
                return Ok(last.run.clone());
            }
        }
        if candidate.queued_on.is_none() {
            stop_judging(self, cause, candidate.number, "a newer push").await?;
        }
        let run = IssueRun {
            run: RunId::generate(),
            webhook_id: cause.to_owned(),
            repository_id: self.id(),
            repository: serde_json::to_string(self.github.repository())?,
            issue: candidate.number,
            base_branch: candidate.base_branch.clone(),
            pull: None,
            candidate: Some(candidate.clone()),
        };
        let terms = Terms {
            waiver: consent.waiver,
            is_exempt,
            has_passed_before: self.has_passed_before(candidate).await?,
            mode: settings.certify.mode,
            is_the_bots: self.is_the_bots(candidate).await?,
        };
        self.store.remember(&terms_slot(&run.run), &terms).await?;
        let new = NewRun { id: &run.run, recipe: Recipe::CERTIFY, request: &request };
        self.store.queue_issue_run(new, &run).await?;
        Ok(run.run)
    }

    /// The waiver that lets a certification pass without a proof, if it needs and has one.
    pub(super) async fn waiver_of(&self, run: &Run) -> Result<Option<Waiver>> {
        let terms: Terms = self.store.recall(&terms_slot(&run.id)).await?.unwrap_or_default();
        let Some(judgement) = &run.judgement else { return Ok(None) };
        let suite_passes = judgement.is_merely_green();
        Ok(match judgement.verdict() {
            Verdict::Proven | Verdict::Refuted => None,
            Verdict::Unverified | Verdict::Vacuous => (terms.waiver)
                .or((terms.is_exempt && suite_passes).then_some(Waiver::ExemptPaths))
                .or((terms.has_passed_before && suite_passes).then_some(Waiver::ProvenBefore))
                .or((terms.mode == CertifyMode::Report).then_some(Waiver::ReportMode)),
        })
    }

    /// Posts the check runs. A job whose token may not is left to its summary and its exit code.
    pub(super) async fn post_certification(&self, run: &Run, candidate: &Candidate) -> Result<()> {
        let terms: Terms = self.store.recall(&terms_slot(&run.id)).await?.unwrap_or_default();
        if terms.is_the_bots || checks::belong_to_a_run(self, candidate.head).await? {
            return Ok(());
        }
        let (report, waiver) = (self.report_of(run), self.waiver_of(run).await?);
        for check in checks::of(self, run, &report, waiver.as_ref(), Approval::NotNeeded) {
            let marker = checks::marker(run.id.as_str(), &check);
            let is_forbidden = |error: &Error| error.is_refusal_with(StatusCode::FORBIDDEN);
            match self.outbox().check_run(&marker, candidate.head, &check).await {
                Err(error)
                    if self.workflow.is_some()
                        && error.downcast_ref().is_some_and(is_forbidden) =>
                {
                    tracing::info!("no check runs, since the token lacks `checks: write`");
                    return Ok(());
                }
                posted => posted?,
            };
        }
        self.store.remember(&checks::posted_slot(&run.id), &true).await
    }

    /// What proved a pull request may not be there to prove it in the queue, such as a recipe's verifier.
    async fn has_passed_before(&self, candidate: &Candidate) -> Result<bool> {
        if candidate.queued_on.is_none() {
            return Ok(false);
        }
        let Some(pull) = Error::unless_refused(self.github.pull(candidate.number).await)? else {
            return Ok(false);
        };
        Ok(checks::posted(self, pull.head.sha)
            .await?
            .is_some_and(|(_, check)| check.progress == Progress::Passed))
    }

    /// The service never certifies a pull request of its own, but a job has no state to tell by.
    async fn is_the_bots(&self, candidate: &Candidate) -> Result<bool> {
        if self.workflow.is_none() || candidate.queued_on.is_some() {
            return Ok(false);
        }
        match self.github.pull(candidate.number).await {
            Err(Error::Refused { .. }) => Ok(false),
            pull => Ok(pull?.own_branch().and_then(issue_of_branch).is_some()),
        }
    }
}

impl Bot {
    pub(super) async fn work_on_certification(
        &self,
        place: &Place,
        lease: &Lease,
        candidate: &Candidate,
    ) -> Result<()> {
        let mut run = self.store.run(lease.run_id()).await?;
        if matches!(run.status, Status::Queued | Status::Running) {
            let Request { base, settings_from, .. } = run.request;
            place.obtain(settings_from, &format!("refs/heads/{}", candidate.base_branch)).await?;
            place.obtain(candidate.head, &candidate.head_ref).await?;
            if self.store.latest_revision(&run.id).await?.is_none() {
                lease.write(&[Entry::Revision(&Revision::new(base, candidate.head))]).await?;
            }
            let mut site = place.site(&run.id, settings_from).await?;
            place.attach(&site.repo, base, Some(candidate.head)).await?;
            // The mirror may have no history, and a stranger's tests have no business with it.
            site.repo = site.repo.showing_only_bases(site.cache.join("bases.git"));
            let (observer, cancel) = (work::logger(place), CancellationToken::new());
            run = self
                .engine
                .drive(Job { lease, site: &site, delivery: None, observer, cancel })
                .await?;
        }
        if self.store.rejection(&run.id).await?.is_some()
            || checks::belong_to_a_run(place, candidate.head).await?
        {
            return Ok(());
        }
        // So that the button that runs a check again finds this run.
        lease
            .post_verdict(
                candidate.head,
                run.judgement
                    .as_ref()
                    .map_or(Verdict::Unverified, crate::store::Judgement::verdict),
            )
            .await?;
        place.post_certification(&run, candidate).await
    }
}

fn terms_slot(run: &RunId) -> String {
    format!("{run}/terms")
}
