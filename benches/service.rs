//! Times the service and the Action beside their floors: `cargo bench --bench service`.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;
use stand_ins::deployment::Deployment;
use stand_ins::github::{Delivery, Repo, Role, example_payloads};
use stand_ins::model::Reply;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

const BINARY: &str = env!("CARGO_BIN_EXE_mini-ork");
const CONNECTIONS: usize = 32;
const WEBHOOKS_EACH: usize = 500;

#[tokio::main]
async fn main() -> Result<()> {
    let start = |program: &str| {
        median(200, || {
            Ok(Command::new(program).arg("--version").stdout(Stdio::null()).status().map(drop)?)
        })
    };
    println!("mini-ork --version: {:.1?}; true: {:.1?}", start(BINARY)?, start("true")?);
    for files in [10, 5_000] {
        job_to_first_work(files).await?;
    }
    if std::env::args().any(|arg| arg == "action") {
        return Ok(());
    }
    webhooks().await?;
    for files in [10, 5_000, 50_000] {
        label_to_verdict(files).await?;
    }
    Ok(())
}

fn median(times: usize, mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
    let runs = (0..times).map(|_| {
        let started = Instant::now();
        work().map(|()| started.elapsed())
    });
    let mut durations = runs.collect::<Result<Vec<_>>>()?;
    durations.sort();
    Ok(durations[times / 2])
}

/// Distinct signed commands, each on disk before its answer.
async fn webhooks() -> Result<()> {
    let mut deployment = Deployment::new(BINARY).await;
    let url = deployment.serve(&["--workers", "0"]).await;
    let address = url.trim_start_matches("http://").trim_end_matches("/webhook");
    let examples = example_payloads().into_iter();
    let mut comments = examples
        .filter(|(event, payload)| event == "issue_comment" && payload["action"] == "created");
    let mut payload = comments.next().context("an example comment")?.1;
    (payload["installation"], payload["comment"]["body"]) =
        (json!({"id": 1}), json!("/mini-ork status"));

    let mut batches = vec![Vec::new(); CONNECTIONS];
    for id in 0..CONNECTIONS * WEBHOOKS_EACH {
        payload["comment"]["id"] = json!(id);
        let body = payload.to_string();
        let mac =
            Hmac::<sha2::Sha256>::new_from_slice(deployment.github.webhook_secret().as_bytes())?;
        let (signature, length) =
            (hex::encode(mac.chain_update(&body).finalize().into_bytes()), body.len());
        batches[id % CONNECTIONS].push(format!(
            "POST /webhook HTTP/1.1\r\nhost: x\r\nx-github-event: issue_comment\r\n\
             x-hub-signature-256: sha256={signature}\r\ncontent-length: {length}\r\n\r\n{body}"
        ));
    }

    let (started, mut senders) = (Instant::now(), JoinSet::new());
    for batch in batches {
        senders.spawn(send_in_turn(TcpStream::connect(address).await?, batch));
    }
    let mut waits = senders.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat();
    let rate = f64::from(u32::try_from(waits.len())?) / started.elapsed().as_secs_f64();
    waits.sort();

    let mut file = File::create(deployment.home().join("floor"))?;
    let sync = median(200, || Ok(file.write_all(&[0; 4096]).and_then(|()| file.sync_data())?))?;
    let (size, p50, p99) =
        (payload.to_string().len() / 1000, waits[waits.len() / 2], waits[waits.len() * 99 / 100]);
    println!(
        "{size} KB webhooks on {CONNECTIONS} connections: {rate:.0} a second, p50 {p50:.1?}, p99 {p99:.1?}; one fsync: {sync:.1?}"
    );
    Ok(())
}

async fn send_in_turn(mut connection: TcpStream, requests: Vec<String>) -> Result<Vec<Duration>> {
    let mut waits = Vec::new();
    for request in requests {
        let (started, mut answer) = (Instant::now(), Vec::with_capacity(512));
        connection.write_all(request.as_bytes()).await?;
        while !answer.ends_with(b"stored\n") {
            ensure!(
                connection.read_buf(&mut answer).await? > 0 && answer.starts_with(b"HTTP/1.1 202"),
                "not stored"
            );
        }
        waits.push(started.elapsed());
    }
    Ok(waits)
}

/// The model answers at once and the tests take no time, so all that is measured is ours.
async fn label_to_verdict(files: usize) -> Result<()> {
    let mut deployment = Deployment::new(BINARY).await;
    deployment.serve(&[]).await;
    let (source, repo) = repository_of(&deployment, files)?;

    let mut times = Vec::new();
    for _ in 0..4 {
        script_a_fix(&deployment);
        let (issue, asked) = (
            repo.open_issue("writer", "The answer is 42", "").await,
            deployment.model.requests().len(),
        );
        let started = Instant::now();
        repo.label(issue, "writer", "mini-ork").await;
        deployment
            .until("a model call", || (deployment.model.requests().len() > asked).then_some(()))
            .await;
        let first_call = started.elapsed();
        let verdict =
            || repo.comments(issue).pop().filter(|comment| comment.body.starts_with("###"));
        let verdict = deployment.until("a verdict", verdict).await;
        ensure!(verdict.body.starts_with("### PROVEN"), "{}", verdict.body);
        times.push((first_call, started.elapsed()));
        deployment
            .until("rest", || {
                (deployment.log().matches(": waiting").count() == times.len()).then_some(())
            })
            .await;
    }
    // The first label also cloned the repository.
    times[1..].sort();
    let checkout = median(3, || {
        let (target, mut git) = (tempfile::tempdir()?, Command::new("git"));
        git.current_dir(source.path())
            .args(["worktree", "add", "-q", "--detach"])
            .arg(target.path());
        Ok(git.status().map(drop)?)
    })?;
    let (first_call, verdict) = times[2];
    println!(
        "{files} files: label to first model call {first_call:.2?}, to verdict {verdict:.2?}; one git worktree, made and removed: {checkout:.2?}"
    );
    Ok(())
}

fn repository_of(deployment: &Deployment, files: usize) -> Result<(tempfile::TempDir, Repo)> {
    let source = tempfile::tempdir()?;
    let script = format!(
        "git init -q; mkdir .github tests; echo 'commands: {{test: sh tests/run.sh}}' > .github/mini-ork.yml
         echo 'answer() {{ echo 41; }}' > lib.sh; echo '. ./lib.sh; echo 1..1; echo ok 1 loads' > tests/run.sh
         seq {files} | awk '{{ print \"data/\" int($1 / 100) }}' | uniq | xargs mkdir -p
         seq {files} | awk '{{ file = \"data/\" int($1 / 100) \"/\" $1; print $1 > file; close(file) }}'
         git add .; git -c user.name=a -c user.email=a@example.invalid -c gc.auto=0 commit -qm Start"
    );
    ensure!(
        Command::new("sh").args(["-ec", &script]).current_dir(source.path()).status()?.success()
    );
    let repo = deployment.github.import_repo("bench/files", source.path(), "HEAD");
    repo.grant("writer", Role::Write);
    Ok((source, repo))
}

/// From the start of the Action's step, on a runner that has nothing yet but the binary.
async fn job_to_first_work(files: usize) -> Result<()> {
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
        let began =
            Command::new("sh").args(["-c", first]).current_dir(temp.path()).output()?.stdout;
        to_test.push(
            Duration::from_nanos(String::from_utf8(began)?.trim().parse()?).saturating_sub(started),
        );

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
    to_test.sort();
    to_model.sort();
    println!(
        "{files} files: the Action's first test after {:.2?}, its first model call after {:.2?}",
        to_test[2], to_model[2]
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
