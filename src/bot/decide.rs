//! Answering commands. Here is where an approval is bound to one commit.

use anyhow::Result;

use super::command::{self, Command};
use super::markdown::code;
use super::{Arrival, Place, merge, status};
use crate::event::Status;
use crate::github::webhook::Comment;
use crate::store::{Choice, Decision, IssueRun, PostedVerdict};
use crate::verdict::Verdict;

const HELP: &str = "\
- `/mini-ork approve [commit]` merges the commit that was proven.
- `/mini-ork reject [reason]` stops the run and closes its pull request. The work is kept.
- `/mini-ork status` says where the run stands.";

/// One command, and who gave it where.
struct Asked<'a> {
    place: &'a Place,
    arrival: &'a Arrival<'a>,
    comment: &'a Comment,
    /// Names both the decision and the reply.
    marker: String,
}

pub async fn handle(
    place: &Place,
    arrival: &Arrival<'_>,
    number: i64,
    comment: &Comment,
) -> Result<()> {
    let (repository, sender) = (place.github.repository().id, &arrival.notice.sender);
    let run = place.store.runs_on(repository, number).await?.into_iter().next();
    if !place.github.can_write(sender).await? {
        // One answer in all, and only where we are at work, so that strangers cannot flood a thread.
        if run.is_some() {
            let text = "Only people with write access to this repository can give me commands.";
            place
                .outbox()
                .comment(&format!("{repository}/outsiders/{number}"), number, text)
                .await?;
        }
        return Ok(());
    }
    for (position, command) in command::parse(&comment.body).into_iter().enumerate() {
        let asked = Asked { place, arrival, comment, marker: format!("{}/{position}", arrival.id) };
        let reply = match (command, &run) {
            (Command::Help, _) => HELP.to_owned(),
            (Command::Unknown(verb), _) => {
                format!("I do not know {}. These are my commands:\n\n{HELP}", code(&verb))
            }
            (_, None) => {
                "I have no run here. To start one, put my label (by default `mini-ork`) on an issue.".to_owned()
            }
            (Command::ApproveWhat(words), _) => {
                format!(
                    "Nothing was approved: {} is not a commit. Put `/mini-ork approve` on a line of its own.",
                    code(&words)
                )
            }
            (Command::Approve(named), Some(run)) => asked.approve(run, named.as_deref()).await?,
            (Command::Reject(reason), Some(run)) => asked.reject(run, reason).await?,
            (Command::Status, Some(run)) => status::text(place, &run.run).await?,
        };
        place.outbox().comment(&asked.marker, number, &reply).await?;
    }
    Ok(())
}

impl Asked<'_> {
    async fn approve(&self, run: &IssueRun, named: Option<&str>) -> Result<String> {
        let store = &self.place.store;
        let seen = store
            .posted_verdicts(&run.run)
            .await?
            .into_iter()
            .find(|posted| self.came_after(posted));
        let (Some(PostedVerdict { head, verdict, .. }), Some(number)) = (seen, run.pull) else {
            return Ok(
                "Nothing was approved: there was no verdict on a pull request when you wrote this."
                    .to_owned(),
            );
        };
        let commit = head.short();
        let approved =
            format!("Approved `{commit}`. I merge it once its other checks have passed.");
        if store.has_decided(&self.marker).await? {
            return Ok(approved);
        }
        if let Some(ended) = self.ended(run).await? {
            return Ok(format!("Nothing was approved: {ended}."));
        }
        let now = self.place.github.pull(number).await?.head.sha;
        let refusal = if let Some(named) =
            named.filter(|named| !head.to_string().starts_with(named))
        {
            format!("you named `{named}`, and the last verdict is on `{commit}`")
        } else if now != head {
            // The push's own webhook may have been lost.
            store.wake(&run.run).await?;
            format!(
                "the verdict is on `{commit}`, and the pull request is now at `{}`. Approve again once that has its own",
                now.short()
            )
        } else if verdict != Verdict::Proven {
            format!(
                "`{commit}` is {verdict}, and only a PROVEN commit can be approved. Push a commit that mends it, or `/mini-ork reject`"
            )
        } else {
            self.decide(run, Choice::Approve { head, carried_from: None }).await?;
            return Ok(approved);
        };
        Ok(format!("Nothing was approved: {refusal}."))
    }

    async fn reject(&self, run: &IssueRun, reason: Option<String>) -> Result<String> {
        if !self.place.store.has_decided(&self.marker).await? {
            if let Some(ended) = self.ended(run).await? {
                return Ok(format!("Nothing was rejected: {ended}."));
            }
            self.decide(run, Choice::Reject { reason }).await?;
        }
        if merge::is_under_way(self.place, &run.run).await? {
            return Ok("The merge had already begun. If it fails I close the pull request; if it lands, revert it.".to_owned());
        }
        let kept = if run.pull.is_some() {
            "I close the pull request; its branch and the evidence are kept"
        } else {
            "The run stops, and its work is kept"
        };
        Ok(format!("Rejected. {kept}."))
    }

    /// Webhooks can be minutes late, so GitHub's clock must agree with ours.
    fn came_after(&self, posted: &PostedVerdict) -> bool {
        let by_github = posted.github_time.zip(self.comment.created_at);
        posted.posted_at <= self.arrival.received_at
            && by_github.is_none_or(|(posted, written)| posted <= written)
    }

    async fn ended(&self, run: &IssueRun) -> Result<Option<&'static str>> {
        let store = &self.place.store;
        Ok(match store.run(&run.run).await?.status {
            Status::Published => Some("this is merged already"),
            _ if store.rejection(&run.run).await?.is_some() => Some("this run was rejected"),
            _ => None,
        })
    }

    async fn decide(&self, run: &IssueRun, choice: Choice) -> Result<()> {
        let decision = Decision { actor: self.arrival.notice.sender.login.clone(), choice };
        self.place.store.decide(&run.run, &self.marker, &decision).await
    }
}
