//! From a label or a job's start to the first work, and to the verdict.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use stand_ins::deployment::Deployment;
use stand_ins::github::{Delivery, Repo, Role};
use stand_ins::model::Reply;

use crate::{BINARY, median, repository, shell};

/// The model answers at once and the tests take no time, so all that is measured is ours.
pub async fn label_to_verdict(files: usize) -> Result<()> {
    let mut deployment = Deployment::new(BINARY).await;
    deployment.serve(&[]).await;
    let (_source, repo) = repository_of(&deployment, files)?;

    let (mut to_model, mut to_verdict) = (Vec::new(), Vec::new());
    for _ in 0..4 {
        script_a_fix(&deployment);
        let issue = repo.open_issue("writer", "The answer is 42", "").await;
        let (asked, started) = (deployment.model.requests().len(), Instant::now());
        repo.label(issue, "writer", "mini-ork").await;
        deployment
            .until("a model call", || (deployment.model.requests().len() > asked).then_some(()))
            .await;
        to_model.push(started.elapsed());
        let verdict =
            || repo.comments(issue).pop().filter(|comment| comment.body.starts_with("###"));
        let verdict = deployment.until("a verdict", verdict).await;
        ensure!(verdict.body.starts_with("### PROVEN"), "{}", verdict.body);
        to_verdict.push(started.elapsed());
        let is_at_rest = || deployment.log().matches(": waiting").count() == to_verdict.len();
        deployment.until("rest", || is_at_rest().then_some(())).await;
    }
    // The first label also cloned the repository.
    let [to_model, to_verdict] = [to_model, to_verdict].map(|mut times| median(times.split_off(1)));
    let test_runs = shell(
        &deployment.home(),
        "grep -c '^.tree ' \"$(ls -td runs/* | head -n 1)/verifier-tests.log\"",
    )?;
    println!(
        "{files} files: label to first model call {to_model:.2?}, to verdict {to_verdict:.2?}, with {} test runs",
        test_runs.trim()
    );
    Ok(())
}

fn repository_of(deployment: &Deployment, files: usize) -> Result<(tempfile::TempDir, Repo)> {
    let source = repository(files)?;
    let repo = deployment.github.import_repo("bench/files", source.path(), "HEAD");
    repo.grant("writer", Role::Write);
    Ok((source, repo))
}

/// From the start of the Action's step, on a runner that has nothing yet but the binary.
pub async fn job_to_first_work(files: usize) -> Result<()> {
    const PERMISSIONS: [&str; 5] = [
        "contents: write",
        "issues: write",
        "pull-requests: write",
        "checks: write",
        "statuses: read",
    ];
    let deployment = Deployment::new(BINARY).await;
    let (github, (_source, repo)) = (&deployment.github, repository_of(&deployment, files)?);
    let start = |event: &Delivery, temp: &Path, test_command: &str| {
        std::fs::write(temp.join("event.json"), &event.body)?;
        let mut step = Command::new("bash");
        step.args(["-ec", r#"exec "$(sh src/action/find-binary.sh)" action"#])
            .env_clear()
            .envs(&deployment.env);
        step.env_remove("MINI_ORK_HOME")
            .env("RUNNER_TEMP", temp)
            .env("GITHUB_OUTPUT", temp.join("output"));
        step.env("GITHUB_EVENT_NAME", &event.event)
            .env("GITHUB_EVENT_PATH", temp.join("event.json"));
        step.env("MINI_ORK_INPUT_TOKEN", github.job_token(&repo, &PERMISSIONS));
        step.env("MINI_ORK_INPUT_BINARY", BINARY).env("MINI_ORK_INPUT_TEST_COMMAND", test_command);
        step.stderr(Stdio::null()).spawn()
    };
    repo.push("writer", "change", &[("lib.sh", "answer() { echo 42; }")]).await;
    repo.open_pull("writer", "change", "A change", "").await;
    let opened = github.deliveries().await.pop().context("a delivery")?;
    let (mut to_test, mut to_model) = (Vec::new(), Vec::new());
    for _ in 0..5 {
        let (temp, started) = (tempfile::tempdir()?, SystemTime::UNIX_EPOCH.elapsed()?);
        start(&opened, temp.path(), "date +began=%s%N; sh tests/run.sh")?.wait()?;
        let first =
            "cat ./*.evidence/*/verifier-tests.log | sed -n 's/^began=//p' | sort | head -n 1";
        let began = Duration::from_nanos(shell(temp.path(), first)?.trim().parse()?);
        to_test.push(began.saturating_sub(started));

        script_a_fix(&deployment);
        let issue = repo.open_issue("writer", "The answer is 42", "").await;
        let (label, asked) =
            (repo.label(issue, "writer", "mini-ork").await, deployment.model.requests().len());
        let started = Instant::now();
        let mut job = start(&label, temp.path(), "")?;
        deployment
            .until("a model call", || (deployment.model.requests().len() > asked).then_some(()))
            .await;
        to_model.push(started.elapsed());
        ensure!(job.wait()?.success());
    }
    println!(
        "{files} files: the Action's first test after {:.2?}, its first model call after {:.2?}",
        median(to_test),
        median(to_model)
    );
    Ok(())
}

fn script_a_fix(deployment: &Deployment) {
    let plan = json!({"objective": "o", "verifier_contract": {"checks": [{"id": "a", "description": "d"}]}});
    let fix = r#"sed -i s/41/42/ lib.sh
        echo '. ./lib.sh; echo 1..2; echo ok 1 loads; [ "$(answer)" -gt 41 ] || printf "not "; echo ok 2 answers' > tests/run.sh"#;
    deployment.model.script("You are the planner", [Reply::json(plan)]);
    deployment.model.script(
        "You are the implementer",
        [Reply::tool("shell", json!({"command": fix})), Reply::text("Done.")],
    );
    deployment.model.script("You are the reviewer", [Reply::json(json!({"approved": true}))]);
}
