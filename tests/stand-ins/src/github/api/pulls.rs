//! Pull requests.

use serde_json::{Value, json};

use super::exchange::{Answer, Outcome, Request};
use crate::github::records::State;
use crate::github::refusal::Refusal;
use crate::github::repository::{MergeRequest, MergeableState, Repository};
use crate::github::site::App;

pub(super) fn create(repository: &mut Repository, request: &Request) -> Outcome {
    if repository.rules.forbids_pulls_by_actions {
        return Err(Refusal::new(
            403,
            "GitHub Actions is not permitted to create or approve pull requests.",
        ));
    }
    let number = repository.open_pull(&App::Product.login(), request.body()?)?;
    Ok(Answer::created(repository.pull_json(repository.pull(number)?)))
}

pub(super) fn get(repository: &mut Repository, request: &Request) -> Outcome {
    let pull = repository.pull(request.number("pull_number")?)?;
    let state = repository.mergeable_state(pull);
    let mut json = repository.pull_json(pull);
    json["mergeable_state"] = json!(state);
    if state != MergeableState::Unknown {
        json["mergeable"] = json!(state != MergeableState::Dirty);
    }
    Ok(Answer::ok(json))
}

/// Newest first.
pub(super) fn list(repository: &mut Repository, request: &Request) -> Outcome {
    let state = match request.query.get("state").map(String::as_str) {
        None | Some("open") => Some(State::Open),
        Some("closed") => Some(State::Closed),
        Some("all") => None,
        Some(_) => return Err(Refusal::invalid_field("PullRequest", "state")),
    };
    // A `head` without its owner is no filter at all.
    let head = request.query.get("head").and_then(|head| head.split_once(':'));
    let base = request.query.get("base");
    let pulls = repository
        .pulls
        .values()
        .rev()
        .filter(|pull| state.is_none_or(|state| pull.state == state))
        .filter(|pull| head.is_none_or(|head| head == (&repository.owner, &pull.head)))
        .filter(|pull| base.is_none_or(|base| *base == pull.base))
        .map(|pull| repository.listed_pull_json(pull));
    request.page(pulls.collect(), Value::Array)
}

pub(super) fn update(repository: &mut Repository, request: &Request) -> Outcome {
    let number = request.number("pull_number")?;
    repository.update_pull(number, &App::Product.login(), request.body()?)?;
    Ok(Answer::ok(repository.pull_json(repository.pull(number)?)))
}

pub(super) fn merge(repository: &mut Repository, request: &Request) -> Outcome {
    let number = request.number("pull_number")?;
    let merge = request.body::<Option<MergeRequest>>()?.unwrap_or_default();
    repository.merge_pull(number, &App::Product.login(), &merge)?;
    Ok(Answer::ok(json!({
        "sha": repository.pull(number)?.merge_commit_sha,
        "merged": true,
        "message": "Pull Request successfully merged",
    })))
}

pub(super) fn list_reviews(repository: &mut Repository, request: &Request) -> Outcome {
    list_written(&repository.reviews, request)
}

pub(super) fn list_remarks(repository: &mut Repository, request: &Request) -> Outcome {
    list_written(&repository.remarks, request)
}

fn list_written(all: &[(u64, Value)], request: &Request) -> Outcome {
    let number = request.number("pull_number")?;
    let own = all.iter().filter(|(pull, _)| *pull == number);
    request.page(own.map(|(_, written)| written.clone()).collect(), Value::Array)
}
