//! Check runs.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::json;

use super::exchange::{Answer, Outcome, Request};
use crate::github::records::Conclusion;
use crate::github::refusal::Refusal;
use crate::github::repository::{CheckChange, Repository};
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

/// Newest first. Without `filter=all`, a run hides its App's older runs of the same name.
pub(super) fn list(repository: &mut Repository, request: &Request) -> Outcome {
    let sha = repository.commit(&request.path["ref"])?;
    let app_id = request.query::<u64>("app_id")?;
    let (name, status) = (request.query.get("check_name"), request.query.get("status"));
    let shows_all = request.query.get("filter").is_some_and(|filter| filter == "all");

    let mut seen = HashSet::new();
    let runs: Vec<_> = repository
        .check_runs_on(&sha)
        .rev()
        .filter(|run| shows_all || seen.insert((run.app_id, &run.name)))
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

/// One for each App with check runs, and one without any for a workflow that is held.
pub(super) fn list_suites(repository: &mut Repository, request: &Request) -> Outcome {
    let sha = repository.commit(&request.path["ref"])?;
    let suite = |conclusion: Option<Conclusion>, runs: usize| json!({ "head_sha": sha, "conclusion": conclusion, "latest_check_runs_count": runs });
    let mut suites = Vec::new();
    for app in [App::Product, App::OtherCi] {
        let runs = repository.check_runs_on(&sha).filter(|run| run.app_id == app.id());
        let runs: Vec<_> = runs.collect();
        suites.extend(runs.last().map(|last| suite(last.conclusion, runs.len())));
    }
    if repository.held_workflows.contains(&sha) {
        suites.push(suite(Some(Conclusion::ActionRequired), 0));
    }
    let total_count = suites.len();
    request.page(suites, |page| json!({ "total_count": total_count, "check_suites": page }))
}
