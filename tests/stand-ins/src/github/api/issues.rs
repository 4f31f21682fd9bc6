//! Issues and comments.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::exchange::{Answer, Outcome, Request};
use crate::github::records::{IssueEvent, State};
use crate::github::repository::{Repository, render};
use crate::github::site::App;

#[derive(Deserialize)]
struct Text {
    body: String,
}

pub(super) fn get(repository: &mut Repository, request: &Request) -> Outcome {
    let issue = repository.issue(request.number("issue_number")?)?;
    Ok(Answer::ok(repository.issue_json(&issue)))
}

pub(super) fn list_comments(repository: &mut Repository, request: &Request) -> Outcome {
    let issue = repository.issue(request.number("issue_number")?)?;
    let since = request.query("since")?.unwrap_or(Timestamp::MIN);
    let comments = repository
        .comments_on(issue.number)
        .filter(|comment| comment.updated_at >= since)
        .map(|comment| repository.comment_json(comment));
    request.page(comments.collect(), Value::Array)
}

pub(super) fn create_comment(repository: &mut Repository, request: &Request) -> Outcome {
    let (number, Text { body }) = (request.number("issue_number")?, request.body()?);
    let (comment, _) = repository.add_comment(number, &App::Product.login(), &body)?;
    Ok(Answer::created(repository.comment_json(&comment)))
}

pub(super) fn update_comment(repository: &mut Repository, request: &Request) -> Outcome {
    let (id, Text { body }) = (request.number("comment_id")?, request.body()?);
    let (comment, _) = repository.edit_comment(id, &App::Product.login(), &body)?;
    Ok(Answer::ok(repository.comment_json(&comment)))
}

/// Pull requests too. None is left out for its age, which `since` would allow.
pub(super) fn list(repository: &mut Repository, request: &Request) -> Outcome {
    let wants_all = request.query.get("state").is_some_and(|state| state == "all");
    request.query::<Timestamp>("since")?;
    let numbers = repository.issues.keys().chain(repository.pulls.keys());
    let issues = numbers.filter_map(|number| repository.issue(*number).ok());
    let listed = issues.filter(|issue| wants_all || issue.state == State::Open);
    request.page(listed.map(|issue| repository.issue_json(&issue)).collect(), Value::Array)
}

pub(super) fn list_events(repository: &mut Repository, request: &Request) -> Outcome {
    let number = repository.issue(request.number("issue_number")?)?.number;
    let events = repository.history.iter().filter(|it| it.number == number && it.kind != "edited");
    let render = |event: &IssueEvent| {
        let mut json = json!({
            "id": event.id,
            "event": event.kind,
            "actor": render::user(&event.actor),
            "created_at": event.created_at,
        });
        if let Some(label) = &event.label {
            json["label"] = render::label(label);
        }
        json
    };
    request.page(events.map(render).collect(), Value::Array)
}
