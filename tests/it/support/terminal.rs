//! A user at a terminal, with a checkout, a kickoff and an API key.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use stand_ins::deployment::REPRODUCER;
use stand_ins::model::{ModelServer, Reply};

use super::{Project, Ran, stats};

pub struct Terminal {
    pub project: Project,
    pub model: ModelServer,
}

impl Terminal {
    pub async fn new() -> Self {
        let project = Project::new(stats::FILES);
        project.write_outside("kickoff.md", &format!("# {}\n\n{}", stats::TITLE, stats::ISSUE));
        let model = ModelServer::start().await;
        model.always(REPRODUCER, Reply::text("No test."));
        Self { project, model }
    }

    pub fn configure(&self, agents_yaml: &str) {
        self.project.write_outside(
            ".config/mini-ork/agents.yaml",
            &agents_yaml.replace("$URL", &self.model.base_url()),
        );
    }

    /// `mini-ork run`, with no key yet.
    pub fn keyless(&self) -> Command {
        self.project.mini_ork(&["run", "../kickoff.md"])
    }

    pub fn command(&self) -> Command {
        let mut command = self.keyless();
        command
            .env("ANTHROPIC_API_KEY", self.model.api_key())
            .env("ANTHROPIC_BASE_URL", self.model.base_url());
        command
    }

    /// The exit code and the report.
    pub fn run(&self) -> (i32, Value) {
        let ran = Ran::of(self.command().arg("--json"));
        assert_eq!(self.model.violations(), [""; 0]);
        (ran.code, ran.json())
    }

    pub fn run_dir(&self, report: &Value) -> PathBuf {
        self.project.dir.join(".mini-ork/runs").join(report["run_id"].as_str().expect("a run id"))
    }
}
