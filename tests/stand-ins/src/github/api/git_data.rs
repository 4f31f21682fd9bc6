//! Commits and refs that are made through the API, and the comparison of two commits.

use serde::Deserialize;
use serde_json::{Value, json};

use super::exchange::{Answer, Outcome, Request};
use crate::github::refusal::Refusal;
use crate::github::repository::Repository;
use crate::github::site::{App, now};

#[derive(Deserialize)]
struct NewCommit {
    message: String,
    tree: String,
    parents: Vec<String>,
    author: Option<Value>,
    committer: Option<Value>,
}

/// GitHub signs the commit only if it is left to say who made it.
pub(super) fn create_commit(repository: &mut Repository, request: &Request) -> Outcome {
    let NewCommit { message, tree, parents, author, committer } = request.body()?;
    if !repository.git.has(&tree) {
        return Err(Refusal::new(422, "Tree SHA does not exist"));
    }
    let parents: Vec<_> = parents.iter().map(String::as_str).collect();
    let sha = repository.git.commit_tree(&tree, &parents, &message);
    let verified = author.is_none() && committer.is_none();
    if verified {
        repository.git.mark_signed(&sha);
    }
    let person = json!({ "name": "GitHub", "email": "noreply@github.invalid", "date": now() });
    Ok(Answer::created(json!({
        "sha": sha,
        "tree": { "sha": tree },
        "author": person,
        "committer": person,
        "verification": { "verified": verified },
    })))
}

pub(super) fn compare(repository: &mut Repository, request: &Request) -> Outcome {
    let (base, head) = request.path["basehead"].split_once("...").ok_or_else(Refusal::not_found)?;
    let git = &repository.git;
    let (base, head) =
        git.commit_of(base).zip(git.commit_of(head)).ok_or_else(Refusal::not_found)?;
    let fork =
        git.merge_base(&base, &head).ok_or_else(|| Refusal::new(404, "No common ancestor"))?;
    let commit = |sha: &str| {
        let person = App::Product.login();
        let user = crate::github::repository::render::user(&person);
        json!({ "sha": sha, "author": user, "committer": user })
    };
    Ok(Answer::ok(json!({ "base_commit": commit(&base), "merge_base_commit": commit(&fork) })))
}

pub(super) fn branch_rules(repository: &mut Repository, request: &Request) -> Outcome {
    let rules = [
        repository.rules.requires_signatures.then_some("required_signatures"),
        repository.rules.requires_linear_history.then_some("required_linear_history"),
    ];
    request.page(rules.iter().flatten().map(|rule| json!({ "type": rule })).collect(), Value::Array)
}
