//! The commands that hold for one commit. Here is where each is bound to the one that was seen.

use anyhow::Result;

use super::certify::Repeat;
use super::command::Command;
use super::consent::{BINDING_DIGITS, Waiver, accepted, waived};
use super::decide::{Asked, Reply};
use super::orders::Order;
use super::proposal::Terms;
use super::{checks, consent};
use crate::store::{Candidate, Choice, IssueRun, PostedVerdict};
use crate::text::count;
use crate::verdict::Verdict;
use crate::workspace::CommitId;

/// The verdict that a command is about, or why there is none.
type Seen = Result<(CommitId, Verdict), String>;

const RUN_THE_JOB_AGAIN: &str = "Run the job that certifies again, for its own check to follow.";

impl Asked<'_> {
    pub async fn approve(&self, run: &IssueRun, named: Option<String>) -> Result<Reply> {
        let store = &self.place.store;
        let (head, verdict) = match self.seen(run, named).await? {
            Ok(seen) => seen,
            Err(why) => return Ok(format!("Nothing was approved: {why}.").into()),
        };
        let (commit, decisions) = (head.short(), store.decisions(&run.run).await?);
        let way_out = match verdict {
            _ if decisions.stop().is_some() => {
                return Ok("Nothing was approved: the run was cancelled. `/mini-ork retry` takes it up again.".into());
            }
            Verdict::Proven => None,
            Verdict::Refuted => {
                Some("Comment `/mini-ork revise <what>`, or push a commit that mends it")
            }
            _ if decisions.waiver(head).is_some() => None,
            _ => Some(
                "Comment `/mini-ork revise <what>` or `/mini-ork waive <reason>`, or push a commit that mends it",
            ),
        };
        if let Some(way_out) = way_out {
            return Ok(format!("Nothing was approved: `{commit}` is {verdict}. {way_out}.").into());
        }
        self.decide(run, Choice::Approve { head, carried_from: None }).await?;
        let terms = Terms::of(self.place, &run.run).await?;
        let given = store.decisions(&run.run).await?.approvers(head).len();
        let next = match terms.approvals.saturating_sub(given) {
            0 if terms.merges => "I merge it once its other checks have passed".to_owned(),
            0 => "The merge is yours".to_owned(),
            more => format!("It needs {} from someone else", count(more, "more approval")),
        };
        Ok(format!("Approved `{commit}`. {next}.").into())
    }

    pub async fn waive(
        &self,
        run: &IssueRun,
        named: Option<String>,
        reason: String,
    ) -> Result<Reply> {
        let (head, verdict) = match self.seen(run, named).await?.and_then(waivable) {
            Ok(seen) => seen,
            Err(why) => return Ok(format!("Nothing was waived: {why}.").into()),
        };
        self.decide(run, Choice::Waive { head, reason }).await?;
        let text = format!("{}, which stays {verdict}. It can now be approved.", waived(head));
        Ok(Reply { text, binds: Some(head) })
    }

    pub async fn accept_tests(&self, run: &IssueRun, named: Option<String>) -> Result<Reply> {
        let (head, _) = match self.seen(run, named).await? {
            Ok(seen) => seen,
            Err(why) => return Ok(format!("Nothing was accepted: {why}.").into()),
        };
        self.order(run, Order::AcceptTests(head)).await?;
        self.decide(run, Choice::AcceptTests { head }).await?;
        Ok(Reply { text: format!("{} I judge it again.", accepted(head)), binds: Some(head) })
    }

    /// The last verdict that was posted before the command, if that is still on the head.
    async fn seen(&self, run: &IssueRun, named: Option<String>) -> Result<Seen> {
        let store = &self.place.store;
        let mut posted = store.posted_verdicts(&run.run).await?.into_iter();
        let seen = posted.find(|posted| self.came_after(posted));
        let (Some(PostedVerdict { head, verdict, .. }), Some(number)) = (seen, run.pull) else {
            return Ok(
                Err("there was no verdict on a pull request when you wrote this".to_owned()),
            );
        };
        if store.has_decided(&self.marker).await? {
            return Ok(Ok((head, verdict)));
        }
        let (commit, now) = (head.short(), self.place.github.pull(number).await?.head.sha);
        let judged = store.run(&run.run).await?.judgement.and_then(|judgement| judgement.head);
        Ok(if let Some(other) = self.other_than(head, named) {
            Err(format!("{other}, and the last verdict is on `{commit}`"))
        } else if now != head {
            // The push's own webhook may have been lost.
            store.wake(&run.run).await?;
            Err(format!(
                "the verdict is on `{commit}`, and the pull request is now at `{}`. Say it again once that has its own",
                now.short()
            ))
        } else if judged != Some(head) {
            Err(format!(
                "a later attempt has taken the place of `{commit}`. To go back to it, comment `/mini-ork verify`"
            ))
        } else {
            Ok((head, verdict))
        })
    }

    /// Says so if the command names a commit other than `head`, or came with a review of one.
    fn other_than(&self, head: CommitId, named: Option<String>) -> Option<String> {
        match (named, self.said.comment.commit_id) {
            (Some(named), _) => {
                (!head.to_string().starts_with(&named)).then(|| format!("you named `{named}`"))
            }
            (None, Some(reviewed)) if reviewed != head => {
                Some(format!("you were looking at `{}`", reviewed.short()))
            }
            (None, _) => None,
        }
    }

    /// Webhooks can be minutes late, so GitHub's clock must agree with ours.
    fn came_after(&self, posted: &PostedVerdict) -> bool {
        // GitHub dates a comment to the second.
        let by_github = posted.github_time.unwrap_or(posted.posted_at).as_second();
        posted.posted_at <= self.said.arrival.received_at && by_github <= self.at().as_second()
    }

    /// Commands on a pull request that is not ours. GitHub's own record is all that this needs.
    pub async fn on_their_pull(&self, command: Command) -> Result<Reply> {
        let place = self.place;
        let pull = place.github.pull(self.said.number).await?;
        let candidate = Candidate::from(&pull);
        let (head, posted) = (candidate.head, checks::posted(place, candidate.head).await?);
        let named = match &command {
            Command::Waive { commit, .. } | Command::AcceptTests(commit) => commit.clone(),
            Command::Verify | Command::Retry => return self.judge_again(&candidate, "I judge it again.".into()).await,
            Command::Status => {
                let text = posted.map(|(_, check)| check.summary);
                return Ok(text.unwrap_or(format!("`{}` has no verdict yet.", head.short())).into());
            }
            _ => return Ok("This pull request is not mine, so I only judge it. Here I take `verify`, `waive`, `accept-tests` and `status`.".into()),
        };
        let refuse = |why: &str| Ok(format!("Nothing was {}: {why}.", command.participle()).into());
        if checks::belong_to_a_run(place, head).await? {
            return refuse(&format!(
                "`{}` is my own commit, so say it on my pull request",
                head.short()
            ));
        }
        let was_posted =
            posted.as_ref().is_some_and(|(_, check)| check.completed_at <= Some(self.at()));
        if let Some(other) = self.other_than(head, named.clone()) {
            return refuse(&format!("{other}, and the pull request is at `{}`", head.short()));
        }
        if named.is_none_or(|named| named.len() < BINDING_DIGITS) {
            let commit = format!("{:.BINDING_DIGITS$}", head.to_string());
            if !was_posted {
                return refuse(&format!(
                    "no check run showed a verdict on `{commit}` when you wrote this. If you mean that commit, name it after the command"
                ));
            }
            // An old verdict does not show that the commit was the head: it may have been put there since.
            if pull.fork_may_have_moved_since(self.at()) {
                return refuse(&format!(
                    "the fork has had a push since you wrote this. If you mean `{commit}`, name it after the command"
                ));
            }
        }
        let Command::Waive { reason, .. } = &command else {
            // The run reads the acceptance from our reply, which must therefore come first.
            let binding = consent::binding(self.said.comment, self.position, head);
            let follows =
                if place.workflow.is_some() { RUN_THE_JOB_AGAIN } else { "I judge it again." };
            let text = format!("{} {follows}", accepted(head));
            place.outbox().comment(&binding, self.said.number, &text).await?;
            self.judge_again(&candidate, "".into()).await?;
            return Ok(Reply { text, binds: Some(head) });
        };
        if let Some((verdict, check)) = &posted {
            if let Err(why) = waivable((head, *verdict)) {
                return refuse(&why);
            }
            let waiver = Waiver::Person { login: self.login().to_owned(), reason: reason.clone() };
            place
                .outbox()
                .check_run(
                    &format!("{}/check", self.marker),
                    head,
                    &checks::waived(*verdict, check, &waiver),
                )
                .await?;
        }
        if let Some(run) =
            place.store.certifications_of(place.id(), candidate.number).await?.first()
        {
            self.decide(run, Choice::Waive { head, reason: reason.clone() }).await?;
        }
        let follows = if place.workflow.is_some() { RUN_THE_JOB_AGAIN } else { "" };
        Ok(Reply { text: format!("{}. {follows}", waived(head)), binds: Some(head) })
    }

    /// The bot's job has secrets and can write, so it leaves other people's code to the other job.
    async fn judge_again(&self, candidate: &Candidate, reply: Reply) -> Result<Reply> {
        if self.place.workflow.is_some() {
            return Ok("To have this judged again, run the job that certifies again.".into());
        }
        let fork = self.place.fetch_history(candidate).await?;
        self.place.queue_certification(&self.marker, candidate, fork, Repeat::Always).await?;
        Ok(reply)
    }
}

fn waivable((head, verdict): (CommitId, Verdict)) -> Seen {
    match verdict {
        Verdict::Proven => Err(format!("`{}` is PROVEN, and needs no waiver", head.short())),
        Verdict::Refuted => Err(format!("`{}` is REFUTED, which cannot be waived", head.short())),
        Verdict::Unverified | Verdict::Vacuous => Ok((head, verdict)),
    }
}
