//! A label on an issue starts a run.

use anyhow::Result;

use super::markdown::{block, closing_nothing};
use super::{Arrival, Place, status};
use crate::config::{RepoSettings, Warning};
use crate::engine::{Catalog, settings_at};
use crate::event::Status;
use crate::fault::is_bad_input;
use crate::github::webhook::Issue;
use crate::kickoff::Kickoff;
use crate::store::{IssueRun, NewRun, Request, RunId};
use crate::workspace::CommitId;

/// Where a run would start from.
struct Base {
    branch: String,
    tip: CommitId,
    settings: RepoSettings,
    warnings: Vec<Warning>,
}

pub async fn handle(
    place: &Place,
    arrival: &Arrival<'_>,
    issue: &Issue,
    label: &str,
) -> Result<()> {
    let sender = &arrival.notice.sender;
    // An issue template lets anyone cause a label, so the label itself proves nothing.
    if !place.github.can_write(sender).await? {
        tracing::info!(sender = sender.login, "ignoring a label from someone without write access");
        return Ok(());
    }
    let started = match base(place).await {
        Ok(base) => match recipe_for(label, &base.settings.label) {
            Some(recipe) => start(place, arrival, issue, recipe, base).await,
            None => return Ok(()),
        },
        // Unreadable settings cannot say which label is ours, so only the usual one is answered.
        Err(error)
            if is_bad_input(&error)
                && recipe_for(label, &RepoSettings::default().label).is_none() =>
        {
            return Ok(());
        }
        Err(error) => Err(error),
    };
    match started {
        Err(error) if is_bad_input(&error) => {
            let text = format!(
                "I cannot start on this issue. Once this is mended, put the label on again.\n\n{}",
                block(&format!("{error:#}"))
            );
            place.outbox().comment(arrival.id, issue.number, &text).await.map(drop)
        }
        started => started,
    }
}

async fn base(place: &Place) -> Result<Base> {
    let read = async |branch: String| -> Result<Base> {
        let (tip, mut warnings) = (place.fetch(&branch).await?, Vec::new());
        Ok(Base {
            settings: settings_at(&place.mirror()?, tip, &mut warnings)?,
            branch,
            tip,
            warnings,
        })
    };
    let default = read(place.github.repository().default_branch.clone()).await?;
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

/// `ours:name` asks for the recipe that it names, and `ours` for none in particular.
fn recipe_for(label: &str, ours: &str) -> Option<String> {
    match label.to_lowercase().strip_prefix(&ours.to_lowercase())? {
        "" => Some(String::new()),
        rest => Some(rest.strip_prefix(':')?.trim().to_owned()),
    }
}

async fn start(
    place: &Place,
    arrival: &Arrival<'_>,
    issue: &Issue,
    recipe: String,
    mut base: Base,
) -> Result<()> {
    let repository = place.github.repository();
    let earlier = place.store.runs_on(repository.id, issue.number).await?;
    if issue.state.as_deref() == Some("closed")
        || earlier.iter().any(|run| run.webhook_id == arrival.id)
    {
        return Ok(());
    }
    if let Some(last) = earlier.first() {
        let is_under_way = match place.store.run(&last.run).await?.status {
            Status::Queued | Status::Running | Status::Waiting => true,
            Status::Escalated | Status::Failed => last.pull.is_some(),
            Status::Published | Status::Rejected | Status::Cancelled => false,
        };
        if is_under_way {
            let text = "This issue already has a run. To start over, comment `/mini-ork reject` and put the label on again.";
            return place.outbox().comment(arrival.id, issue.number, text).await.map(drop);
        }
    }

    // The text is the labeller's payload, not a later fetch that the issue's author could change.
    let written = format!("# {}\n\n{}", issue.title, issue.body.as_deref().unwrap_or_default());
    let kickoff = Kickoff::parse("the issue", &written)?;
    let (mirror, forced) = (place.mirror()?, Some(recipe.as_str()).filter(|name| !name.is_empty()));
    let (recipe, selection) = Catalog::new(&place.home, &mirror, base.tip)?.choose(
        &kickoff.text,
        forced,
        &mut base.warnings,
    )?;
    let request = Request {
        selection,
        warnings: base.warnings,
        ..Request::new(closing_nothing(&kickoff.title), Some(kickoff.text), base.tip)
    };
    let issue_run = IssueRun {
        run: RunId::generate(),
        webhook_id: arrival.id.to_owned(),
        repository_id: repository.id,
        repository: serde_json::to_string(repository)?,
        issue: issue.number,
        base_branch: base.branch,
        pull: None,
    };
    status::announce(place, &issue_run).await?;
    place
        .store
        .queue_issue_run(
            NewRun { id: &issue_run.run, recipe: &recipe.name, request: &request },
            &issue_run,
        )
        .await?;
    tracing::info!(run = %issue_run.run, repository = repository.full_name, issue = issue.number, "queued");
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
