//! Operating the service: on several machines, through outages, and from one day to the next.

mod backup;
mod campaign;
mod handover;
mod manifests;
mod operations;
mod outages;

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use stand_ins::deployment::signal;
use tempfile::TempDir;

use crate::support::{Conversation, Ran};

/// A run home that shares nothing with any other but what the environment names.
struct Machine {
    disk: TempDir,
    worker: Option<Child>,
}

impl Machine {
    fn new() -> Self {
        Self { disk: tempfile::tempdir().expect("a directory"), worker: None }
    }

    /// With `mini-ork worker` running on it.
    async fn with_worker(talk: &Conversation, args: &[&str]) -> Self {
        let mut machine = Self::new();
        let log = fs::File::create(machine.disk.path().join("log")).expect("a log file");
        let worker = machine.command(talk, &["worker"]).args(args).stderr(log).spawn();
        machine.worker = Some(worker.expect("the binary is built"));
        machine.until_logged(talk, "taking work").await;
        machine
    }

    fn home(&self) -> PathBuf {
        self.disk.path().join("home")
    }

    fn command(&self, talk: &Conversation, args: &[&str]) -> Command {
        let mut command = talk.deployment.command(args);
        command.env("MINI_ORK_HOME", self.home());
        command
    }

    /// Runs a command that must succeed.
    fn run(&self, talk: &Conversation, args: &[&str]) -> Ran {
        let ran = Ran::of(&mut self.command(talk, args));
        assert_eq!(ran.code, 0, "{args:?}: {}", ran.stderr);
        ran
    }

    fn log(&self) -> String {
        fs::read_to_string(self.disk.path().join("log")).unwrap_or_default()
    }

    async fn until_logged(&self, talk: &Conversation, words: &str) {
        let look = || {
            let log = self.log();
            assert!(!log.lines().any(|line| line.starts_with("error: ")), "{log}");
            log.contains(words).then_some(())
        };
        talk.deployment.until(&format!("a worker says `{words}`"), look).await;
    }

    fn signal(&self, name: &str) {
        signal(self.worker.as_ref().expect("a worker"), name);
    }

    fn wait(&mut self) -> ExitStatus {
        self.worker.take().expect("a worker").wait().expect("the worker ends")
    }
}

/// The worker is killed, and its disk is lost.
impl Drop for Machine {
    fn drop(&mut self) {
        if let Some(mut worker) = self.worker.take() {
            worker.kill().and_then(|()| worker.wait()).expect("the worker ends");
        }
        if std::thread::panicking() {
            eprintln!("A worker's log:\n{}", self.log());
        } else {
            assert!(!self.log().contains("panicked"), "{}", self.log());
        }
    }
}

impl Conversation {
    fn set(&mut self, name: &str, value: &str) {
        self.deployment.env.insert(name.to_owned(), value.to_owned());
    }

    /// Has all machines use one SQLite file and one directory of evidence, which it returns.
    fn share_files(&mut self) -> PathBuf {
        let shared = self.deployment.home().with_file_name("shared");
        self.set("MINI_ORK_DB", &shared.join("state.db").to_string_lossy());
        self.set("MINI_ORK_EVIDENCE_URL", &format!("file://{}/evidence", shared.display()));
        shared.join("evidence")
    }

    /// Lets the terms of all leases pass at once.
    async fn expire_leases(&self) {
        self.query("UPDATE task_runs SET due_at = 0 WHERE holder IS NOT NULL RETURNING id").await;
    }

    /// Has one new machine after another do `worker --once`, until nothing is due.
    async fn work_on_new_machines(&self) {
        for _ in 0..20 {
            self.end_pauses().await;
            if self.is_at_rest().await {
                return;
            }
            Machine::new().run(self, &["worker", "--once"]);
        }
        panic!("never at rest: {:?}", self.runs().await);
    }

    /// Waits until `sql` returns these `rows`.
    async fn until_rows(&self, sql: &str, rows: &[&str]) {
        let started = std::time::Instant::now();
        loop {
            let found = self.query(sql).await;
            if found == rows {
                return;
            }
            assert!(
                started.elapsed().as_secs() < 300,
                "{sql}: {found:?}\n{}",
                self.deployment.log()
            );
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    }
}

/// The status and the body of what the process that wrote `log` answers at `path`.
async fn get(log: &str, path: &str, token: Option<&str>) -> (u16, String) {
    let address = log.split_once("listening on ").expect("it listens").1;
    let address = address.split(['\n', '"']).next().unwrap_or_default();
    let client = reqwest::Client::builder().no_proxy().build().expect("a client");
    let mut request = client.get(format!("{address}{path}"));
    if let Some(token) = token {
        request = request.bearer_auth(token);
    }
    let response = request.send().await.expect("an answer");
    (response.status().as_u16(), response.text().await.expect("a body"))
}
