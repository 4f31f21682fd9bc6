//! Issues and comments.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::exchange::{Answer, Outcome, Request};
use crate::github::repository::Repository;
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
