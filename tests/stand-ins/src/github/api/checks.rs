//! Check runs.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::json;

use super::exchange::{Answer, Outcome, Request};
use crate::github::records::Conclusion;
use crate::github::refusal::Refusal;
use crate::github::repository::{CheckChange, Repository, render};
use crate::github::site::App;

#[derive(Deserialize)]
struct NewCheckRun {
    head_sha: String,
    #[serde(flatten)]
    fields: CheckChange,
}

pub(super) fn create(repository: &mut Repository, request: &Request) -> Outcome {
    let NewCheckRun { head_sha, fields } = request.body()?;
    let id = repository.create_check_run(App::Product, &head_sha, fields)?;
    Ok(Answer::created(repository.check_run_json(&repository.check_runs[&id])))
}

pub(super) fn update(repository: &mut Repository, request: &Request) -> Outcome {
    let id = request.number("check_run_id")?;
    repository.update_check_run(App::Product, id, request.body()?)?;
    Ok(Answer::ok(repository.check_run_json(&repository.check_runs[&id])))
}

/// Newest first. Without `filter=all`, a run hides its suite's older runs of the same name.
pub(super) fn list(repository: &mut Repository, request: &Request) -> Outcome {
    let sha = repository.commit(&request.path["ref"])?;
    let app_id = request.query::<u64>("app_id")?;
    let (name, status) = (request.query.get("check_name"), request.query.get("status"));
    let shows_all = request.query.get("filter").is_some_and(|filter| filter == "all");

    let mut seen = HashSet::new();
    let runs: Vec<_> = repository
        .check_runs_on(&sha)
        .rev()
        .filter(|run| shows_all || seen.insert((run.suite, &run.name)))
        .filter(|run| app_id.is_none_or(|app_id| app_id == run.app_id))
        .filter(|run| name.is_none_or(|name| *name == run.name))
        .filter(|run| status.is_none_or(|status| json!(run.status) == *status))
        .map(|run| repository.check_run_json(run))
        .collect();
    let total_count = runs.len();
    request.page(runs, |page| json!({ "total_count": total_count, "check_runs": page }))
}

/// GitHub redirects to the text. Here it is the answer itself, which is what a client ends up with.
pub(super) fn job_log(repository: &mut Repository, request: &Request) -> Outcome {
    let log = repository.job_logs.get(&request.number("job_id")?).ok_or_else(Refusal::not_found)?;
    Ok(Answer::ok(json!(log)))
}

/// A workflow that is held has one without any check runs.
pub(super) fn list_suites(repository: &mut Repository, request: &Request) -> Outcome {
    let sha = repository.commit(&request.path["ref"])?;
    let mut suites = Vec::new();
    for suite in repository.suites.iter().filter(|suite| suite.sha == sha) {
        let runs: Vec<_> =
            repository.check_runs_on(&sha).filter(|it| it.suite == suite.id).collect();
        let has_ended = !suite.has_jobs_to_come && runs.iter().all(|it| it.conclusion.is_some());
        suites.push(json!({
            "id": suite.id,
            "app": render::app(suite.app),
            "head_sha": sha,
            "created_at": suite.created_at,
            "status": if has_ended { "completed" } else { "in_progress" },
            "conclusion": runs.last().and_then(|last| last.conclusion).filter(|_| has_ended),
            "latest_check_runs_count": runs.len(),
        }));
    }
    if repository.held_workflows.contains(&sha) {
        let conclusion = Conclusion::ActionRequired;
        suites.push(
            json!({ "head_sha": sha, "conclusion": conclusion, "latest_check_runs_count": 0 }),
        );
    }
    let total_count = suites.len();
    request.page(suites, |page| json!({ "total_count": total_count, "check_suites": page }))
}
