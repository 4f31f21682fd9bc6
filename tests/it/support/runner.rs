//! Jobs of GitHub Actions, each on a runner of its own that shares nothing with the last.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use stand_ins::github::Delivery;
use tempfile::TempDir;

use super::{BINARY, Conversation, isolated, redacted};

const PATIENCE: Duration = Duration::from_secs(100);

pub const BOT_PERMISSIONS: [&str; 5] =
    ["contents: write", "issues: write", "pull-requests: write", "checks: write", "statuses: read"];
pub const CERTIFY_PERMISSIONS: [&str; 3] =
    ["contents: read", "pull-requests: read", "checks: write"];
/// What GitHub leaves of them for a fork or for Dependabot.
pub const READ_ONLY: [&str; 3] = ["contents: read", "pull-requests: read", "checks: read"];

/// A job that may not have started yet.
pub struct Job {
    pub env: BTreeMap<String, String>,
    dir: TempDir,
}

pub struct Finished {
    pub code: Option<i32>,
    pub log: String,
    pub summary: String,
    pub outputs: BTreeMap<String, String>,
    /// Kept for the evidence in it.
    pub job: Job,
}

impl Conversation {
    /// The bot's job, as the workflow of `mini-ork init` has it, for the event behind `delivery`.
    pub fn bot_job(&self, delivery: &Delivery) -> Job {
        self.with_key(self.job(&delivery.event, delivery.payload(), &BOT_PERMISSIONS))
            .input("ROLE", "bot")
    }

    pub fn with_key(&self, mut job: Job) -> Job {
        for name in ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"] {
            job.env.insert(name.to_owned(), self.deployment.env[name].clone());
        }
        job
    }

    /// A job with no secret, for the last event of this `name`.
    pub async fn job_for_last(&self, name: &str, permissions: &[&str]) -> Job {
        let deliveries = self.deployment.github.deliveries().await;
        let last =
            deliveries.iter().rfind(|delivery| delivery.event == name).expect("such an event");
        self.job(name, last.payload(), permissions)
    }

    pub fn job(&self, event: &str, mut payload: serde_json::Value, permissions: &[&str]) -> Job {
        static RUN_ID: AtomicU32 = AtomicU32::new(1);
        let dir = tempfile::tempdir().expect("a temporary directory");
        let path = |name: &str| dir.path().join(name).display().to_string();
        for name in ["temp", "workspace"] {
            fs::create_dir(path(name)).expect("a directory");
        }
        payload.as_object_mut().and_then(|fields| fields.remove("installation"));
        fs::write(path("temp/event.json"), payload.to_string()).expect("a written event");
        let github = &self.deployment.github;
        let env = [
            ("GITHUB_API_URL", github.api_url()),
            ("GITHUB_ENV", path("temp/env")),
            ("GITHUB_EVENT_NAME", event.to_owned()),
            ("GITHUB_EVENT_PATH", path("temp/event.json")),
            ("GITHUB_GRAPHQL_URL", github.graphql_url()),
            ("GITHUB_OUTPUT", path("temp/output")),
            ("GITHUB_REPOSITORY", self.repo.full_name()),
            ("GITHUB_RUN_ID", RUN_ID.fetch_add(1, Ordering::Relaxed).to_string()),
            ("GITHUB_SERVER_URL", github.server_url()),
            ("GITHUB_STEP_SUMMARY", path("temp/summary")),
            ("GITHUB_WORKSPACE", path("workspace")),
            ("MINI_ORK_INPUT_TOKEN", github.job_token(&self.repo, permissions)),
            ("RUNNER_TEMP", path("temp")),
        ];
        Job { env: env.map(|(name, value)| (name.to_owned(), value)).into(), dir }
    }
}

impl Job {
    pub fn set(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.insert(name.to_owned(), value.into());
        self
    }

    pub fn input(self, name: &str, value: &str) -> Self {
        self.set(&format!("MINI_ORK_INPUT_{name}"), value)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// `program` in the job's environment.
    pub fn command(&self, program: &str) -> Command {
        let mut command = isolated(program, self.dir.path());
        command.envs(&self.env).current_dir(self.path("workspace"));
        command
    }

    pub fn start(&self) -> Child {
        let log = fs::File::create(self.path("log")).expect("a log file");
        let mut command = self.command(BINARY);
        command.arg("action").stdout(log.try_clone().expect("a second handle")).stderr(log);
        command.spawn().expect("the binary is built")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    pub fn finish(self, mut process: Child) -> Finished {
        let started = Instant::now();
        let code = loop {
            if let Some(status) = process.try_wait().expect("the job can be waited for") {
                break status.code();
            } else if started.elapsed() > PATIENCE {
                process.kill().expect("the job is ours");
                panic!("the job never ends:\n{}", self.log());
            }
            std::thread::sleep(Duration::from_millis(20));
        };
        let read = |name| fs::read_to_string(self.path(name)).unwrap_or_default();
        let outputs = read("temp/output");
        let outputs = outputs.lines().filter_map(|line| line.split_once('='));
        Finished {
            code,
            log: self.log(),
            summary: redacted(read("temp/summary").trim_end()),
            outputs: outputs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            job: self,
        }
    }

    /// Runs the job, which must end with `code`.
    #[track_caller]
    pub fn exits_with(self, code: i32) -> Finished {
        let process = self.start();
        let finished = self.finish(process);
        assert_eq!(finished.code, Some(code), "{}", finished.log);
        finished
    }
}

impl Finished {
    /// The lines of the log that the runner would obey, read as it reads them.
    pub fn commands(&self) -> Vec<String> {
        let (mut obeyed, mut resumes_at) = (Vec::new(), None);
        for line in self.log.split(['\n', '\r']).map(str::trim_start) {
            match (&resumes_at, line.strip_prefix("::stop-commands::")) {
                (Some(password), _) if line == password => resumes_at = None,
                (None, Some(password)) => resumes_at = Some(format!("::{password}::")),
                (None, None) if line.starts_with("::") || line.contains("##[") => {
                    obeyed.push(redacted(line));
                }
                _ => {}
            }
        }
        obeyed
    }

    /// The error annotation, as the job's page shows it.
    pub fn error(&self) -> String {
        let commands = self.commands();
        let error = commands.iter().find_map(|line| line.strip_prefix("::error title=mini-ork::"));
        error.unwrap_or_else(|| panic!("no error in:\n{}", self.log)).replace("%0A", "\n")
    }
}
