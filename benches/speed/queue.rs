//! What a long queue costs, while the only worker waits for a model that never answers.

use std::time::{Duration, Instant};

use anyhow::Result;
use stand_ins::deployment::Deployment;
use stand_ins::github::Role;
use stand_ins::model::Reply;

use crate::{BINARY, median, repository, shell};

const IDLE: Duration = Duration::from_secs(10);

pub async fn run(runs: usize) -> Result<()> {
    let (mut deployment, source) = (Deployment::new(BINARY).await, repository(10)?);
    let repo = deployment.github.import_repo("bench/queue", source.path(), "HEAD");
    repo.grant("writer", Role::Write);
    deployment.model.always("You are the planner", Reply::stall());
    let url = deployment.serve(&["--workers", "1"]).await;

    let start = Usage::of(&deployment)?;
    for queued in 1..=runs {
        let issue = repo.open_issue("writer", "The answer is 42", "").await;
        repo.label(issue, "writer", "mini-ork").await;
        if queued % 50 == 0 || queued == runs {
            let is_done = || deployment.log().matches(" queued ").count() >= queued;
            deployment.until("they are queued", || is_done().then_some(())).await;
        }
    }
    start.report(&deployment, &format!("queueing {runs} runs"))?;

    let start = Usage::of(&deployment)?;
    tokio::time::sleep(IDLE).await;
    start.report(&deployment, &format!("{IDLE:?} of waiting"))?;

    let (client, mut times) = (reqwest::Client::new(), Vec::new());
    for _ in 0..5 {
        // An answer is reused for a while.
        tokio::time::sleep(Duration::from_secs(1)).await;
        let started = Instant::now();
        client.get(url.replace("/webhook", "/metrics")).send().await?.error_for_status()?;
        times.push(started.elapsed());
    }
    println!("/metrics: {:.2?}", median(times));

    deployment.kill();
    let requests = deployment.github.calls().len();
    deployment.serve(&["--workers", "1"]).await;
    let mut seen = requests;
    loop {
        tokio::time::sleep(Duration::from_secs(2)).await;
        if std::mem::replace(&mut seen, deployment.github.calls().len()) == seen {
            return Usage { requests, ticks: 0 }.report(&deployment, "a restart and its sweep");
        }
    }
}

struct Usage {
    requests: usize,
    /// Of 10 ms.
    ticks: u64,
}

impl Usage {
    fn of(deployment: &Deployment) -> Result<Self> {
        let ticks = Self::read(deployment, "awk '{ print $14 + $15 }' stat")?;
        Ok(Self { requests: deployment.github.calls().len(), ticks })
    }

    fn read(deployment: &Deployment, script: &str) -> Result<u64> {
        let process = format!("/proc/{}", deployment.process_id());
        Ok(shell(process.as_ref(), script)?.trim().parse()?)
    }

    fn report(&self, deployment: &Deployment, work: &str) -> Result<()> {
        let now = Self::of(deployment)?;
        println!(
            "{work}: {} requests to GitHub, {} ms of CPU, at most {} MB",
            now.requests - self.requests,
            (now.ticks - self.ticks) * 10,
            Self::read(deployment, "awk '/VmHWM/ { print $2 }' status")? / 1024
        );
        Ok(())
    }
}
