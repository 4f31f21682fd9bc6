//! Starting a run on an issue.

use anyhow::Result;
use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};

use super::markdown::block;
use super::place::Base;
use super::{Arrival, Bot, Place, Unready, status, withdraw};
use crate::config::RepoSettings;
use crate::event::Status;
use crate::fault::{bad_input, is_bad_input};
use crate::github::{Error, Issue, Permission};
use crate::kickoff::Kickoff;
use crate::store::{IssueRun, NewRun, RunId};

/// An edit this close before a label may have come after the labeller read the issue.
const READING_TIME: SignedDuration = SignedDuration::from_mins(1);

/// A writer's wish for a run.
pub struct Wish<'a> {
    /// Names both the run's cause and any reply.
    pub id: &'a str,
    pub issue: &'a Issue,
    /// Absent for a command.
    pub label: Option<&'a str>,
    pub recipe: Option<String>,
    /// By GitHub's clock.
    pub at: Timestamp,
    pub is_found_late: bool,
}

pub async fn on_label(
    bot: &Bot,
    place: &Place,
    arrival: &Arrival<'_>,
    issue: &Issue,
    label: &str,
) -> Result<()> {
    let (sender, is_found_late) = (&arrival.notice.sender, arrival.notice.is_found_late);
    let at = issue.updated_at.unwrap_or(arrival.received_at);
    // An issue template lets anyone cause a label, so the label itself proves nothing.
    if issue.is_closed() || !place.github.can_write(sender).await? {
        tracing::info!(
            sender = sender.login,
            "ignoring a label on a closed issue, or not by a writer"
        );
        return Ok(());
    }
    let base = place.base().await;
    let Some(recipe) = recipe_for(label, &our_label(&base)) else {
        return base
            .map(drop)
            .or_else(|error| if is_bad_input(&error) { Ok(()) } else { Err(error) });
    };
    let kind = format!("{}/labeled/{}/{}", place.id(), issue.number, label.to_lowercase());
    if arrival.is_twin(place, &kind, at).await? {
        return Ok(());
    }
    let recipe = (!recipe.is_empty()).then_some(recipe);
    grant(
        bot,
        place,
        &Wish { id: arrival.id, issue, label: Some(label), recipe, at, is_found_late },
        base,
    )
    .await
}

/// Unreadable settings cannot say which label is ours, so then it is the usual one.
pub fn our_label(base: &Result<Base>) -> String {
    base.as_ref().map_or(RepoSettings::default().label, |base| base.settings.label.clone())
}

/// `ours` leaves the recipe open, which is the empty name, and `ours:name` names one.
pub fn recipe_for(label: &str, ours: &str) -> Option<String> {
    match label.to_lowercase().strip_prefix(&ours.to_lowercase())? {
        "" => Some(String::new()),
        rest => Some(rest.strip_prefix(':')?.trim().to_owned()),
    }
}

/// Queues the run, or says on the issue why not.
pub async fn grant(bot: &Bot, place: &Place, wish: &Wish<'_>, base: Result<Base>) -> Result<()> {
    let error = match async { queue(bot, place, wish, base?).await }.await {
        Err(error) if is_bad_input(&error) || error.is::<Unready>() => error,
        queued => return queued,
    };
    let text = format!(
        "I cannot start on this issue. Once this is mended, comment `/mini-ork run`.\n\n{}",
        block(&format!("{error:#}"))
    );
    let told = place.outbox().comment(wish.id, wish.issue.number, &text).await;
    // Our own set-up is for its operator to hear of too.
    if error.is::<Unready>() { Err(error) } else { told.map(drop) }
}

async fn queue(bot: &Bot, place: &Place, wish: &Wish<'_>, base: Base) -> Result<()> {
    let Wish { id, issue, .. } = *wish;
    let earlier = place.store.runs_on(place.id(), issue.number).await?;
    if earlier.iter().any(|run| run.webhook_id == id) || withdraw::came_later(place, wish).await? {
        return Ok(());
    }
    if issue.is_closed() {
        return Err(bad_input!("it is closed"));
    }
    if let Some(last) = earlier.first()
        && is_under_way(place, last).await?
    {
        let text = "This issue already has a run. To start over, comment `/mini-ork reject` and then `/mini-ork run`.";
        return place.outbox().comment(id, issue.number, text).await.map(drop);
    }

    // The text is the labeller's payload, not a later fetch that the issue's author could change.
    let written = format!("# {}\n\n{}", issue.title, issue.body.as_deref().unwrap_or_default());
    let kickoff = Kickoff::parse("the issue", &written)?;
    let (recipe, request) = bot.request(place, &base, kickoff, wish.recipe.as_deref()).await?;
    tokio::try_join!(check_text_was_seen(place, wish), place.check_permissions())?;

    let run = IssueRun {
        run: RunId::generate(),
        webhook_id: id.to_owned(),
        repository_id: place.id(),
        repository: serde_json::to_string(place.github.repository())?,
        issue: issue.number,
        base_branch: base.branch,
        pull: None,
        candidate: None,
    };
    status::announce(place, &run).await.map_err(|error| {
        let is_forbidden = |error: &Error| error.is_refusal_with(StatusCode::FORBIDDEN);
        if error.downcast_ref().is_some_and(is_forbidden) {
            return Unready::lacking(&[Permission::Issues], place.workflow.is_some()).into();
        }
        error
    })?;
    withdraw::note_origin(place, &run.run, wish).await?;
    let new = NewRun { id: &run.run, recipe: &recipe.name, request: &request };
    place.store.queue_issue_run(new, &run).await?;
    tracing::info!(run_id = %run.run, repository = place.github.repository().full_name, issue = issue.number, "queued");
    Ok(())
}

pub async fn is_under_way(place: &Place, run: &IssueRun) -> Result<bool> {
    Ok(match place.store.run(&run.run).await?.status {
        _ if place.store.decisions(&run.run).await?.stop().is_some() => false,
        Status::Queued | Status::Running | Status::Waiting => true,
        Status::Escalated | Status::Failed => run.pull.is_some(),
        Status::Published | Status::Rejected | Status::Cancelled => false,
    })
}

/// A writer vouches for the text that they read, which an outsider may have changed since.
async fn check_text_was_seen(place: &Place, wish: &Wish<'_>) -> Result<()> {
    let edits = match place.github.edits(wish.issue.number).await {
        Err(refused @ Error::Refused { .. }) if wish.is_found_late => {
            return Err(bad_input!(
                "I heard of this late, and cannot tell whether the issue was edited since: {refused}"
            ));
        }
        Err(Error::Refused { .. }) => return Ok(()),
        edits => edits?,
    };
    // A payload has the text of its own moment, which later edits do not touch.
    let is_unseen = |at| at >= wish.at - READING_TIME && (wish.is_found_late || at <= wish.at);
    for edit in edits.iter().filter(|edit| is_unseen(edit.at)) {
        let is_by_writer = match &edit.editor {
            Some(editor) => place.github.can_write(editor).await?,
            None => false,
        };
        if !is_by_writer {
            let when = if edit.at > wish.at { "after" } else { "less than a minute before" };
            return Err(bad_input!(
                "someone without write access edited it {when} it was handed to me; read it again"
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::recipe_for;

    #[test]
    fn only_our_label_and_its_recipes_count() {
        assert_eq!(recipe_for("Mini-Ork", "mini-ork").as_deref(), Some(""));
        assert_eq!(recipe_for("bot: go: docs", "bot: go").as_deref(), Some("docs"));
        assert_eq!(recipe_for("mini-ork-later", "mini-ork"), None);
        assert_eq!(recipe_for("bug", "mini-ork"), None);
    }
}
