//! A repository with a base, to which a test makes a change and has it judged.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use mini_ork::config::{Environment, RepoSettings, Safety};
use mini_ork::proof::{BlindKind, BlindTest, Brief, Change, Judge, TestChanges};
use mini_ork::sandbox::{Host, Sandbox};
use mini_ork::verdict::{Claim, Evidence, GateResult, Hold, Verdict, decide};
use mini_ork::workspace::{Checkout, CommitId, Repo};

use crate::support::{BINARY, Project, toolchain_env};

/// Paths with their content. [`Case::GONE`] deletes a file.
pub type Files<'a> = &'a [(&'a str, &'a str)];

pub struct Case {
    pub project: Project,
    pub command: Option<String>,
    pub settings: String,
    pub safety: Safety,
    /// Put before the rest of `PATH`.
    pub tools: Vec<PathBuf>,
    pub claim: Claim,
    pub test_changes: TestChanges,
    pub issue: Option<String>,
    pub extra_tests: Vec<(String, Vec<u8>)>,
    pub blind_tests: Vec<BlindTest>,
}

impl Case {
    pub const GONE: &str = "\0gone";

    pub fn new(base: Files<'_>) -> Self {
        Self {
            project: Project::new(base),
            command: None,
            settings: String::new(),
            safety: Safety::default(),
            tools: Vec::new(),
            claim: Claim::Fix,
            test_changes: TestChanges::Questioned,
            issue: None,
            extra_tests: Vec::new(),
            blind_tests: Vec::new(),
        }
    }

    pub fn command(self, command: impl Into<String>) -> Self {
        Self { command: Some(command.into()), ..self }
    }

    pub fn settings(self, yaml: impl Into<String>) -> Self {
        Self { settings: yaml.into(), ..self }
    }

    pub fn claiming(self, claim: Claim) -> Self {
        Self { claim, ..self }
    }

    pub fn accepting_test_changes(self) -> Self {
        Self { test_changes: TestChanges::Accepted, ..self }
    }

    pub fn blind(mut self, kind: BlindKind, path: &str, content: &str) -> Self {
        self.blind_tests.push(BlindTest { path: path.to_owned(), content: content.into(), kind });
        self
    }

    /// Judges the base with `files` changed.
    pub async fn judge(&self, files: Files<'_>) -> Judged {
        let change = self.change(files);
        let gate = self.judge_for_base().await.tests(&change, &self.log()).await;
        self.judged(gate.expect("no fault of the judge's"))
    }

    /// Commits `files` beside `main`, and leaves the checkout at `main`.
    pub fn change(&self, files: Files<'_>) -> Change {
        self.project.git(&["checkout", "-q", "--detach", "main"]);
        let (gone, written): (Vec<_>, Vec<_>) =
            files.iter().partition(|(_, text)| *text == Self::GONE);
        for (path, _) in gone {
            self.project.git(&["rm", "-q", path]);
        }
        self.project.commit(&written);
        let head = self.project.git(&["rev-parse", "HEAD^{tree}"]).parse().expect("a tree");
        self.project.git(&["checkout", "-q", "main"]);
        Change {
            head,
            claim: self.claim,
            test_changes: self.test_changes,
            issue: self.issue.clone(),
            extra_tests: self.extra_tests.clone(),
            blind_tests: self.blind_tests.clone(),
            has_scenarios: false,
        }
    }

    pub async fn judge_for_base(&self) -> Judge {
        let scratch = tempfile::tempdir_in(self.project.outside("")).expect("a directory").keep();
        let (repo, base) = self.base();
        let brief = Brief {
            sandbox: self.sandbox().await,
            repo,
            base,
            settings: RepoSettings::parse("settings", &self.settings, &mut Vec::new())
                .expect("settings"),
            test_command: self.command.clone(),
            shown_at: self.project.dir.clone(),
            checkout: Some(self.project.dir.clone()),
            env: self.env(),
            scratch,
            cache: self.project.outside("cache"),
            progress: Arc::new(drop),
        };
        Judge::new(brief).expect("a judge")
    }

    /// A run's own repository, and the base in it.
    pub fn base(&self) -> (Repo, CommitId) {
        let checkout = Checkout::discover(&self.project.dir).expect("a checkout");
        let repo = checkout.repo().lend(&self.project.outside("run.git")).expect("a repository");
        (repo, checkout.resolve("main").expect("a base"))
    }

    pub async fn sandbox(&self) -> Sandbox {
        let host = Host { env: &self.env(), program: BINARY.into(), private: Vec::new() };
        Sandbox::start(&self.safety, host).await.expect("bubblewrap works")
    }

    pub fn log(&self) -> PathBuf {
        self.project.outside("log")
    }

    /// Takes the log with it, so that the next judgement starts a new one.
    pub fn judged(&self, gate: GateResult) -> Judged {
        let log = fs::read_to_string(self.log()).unwrap_or_default();
        fs::write(self.log(), "").expect("an empty log");
        Judged { gate, log }
    }

    pub fn search_path(&self) -> String {
        let rest = std::env::split_paths(&*stand_ins::deployment::SEARCH_PATH);
        let path = std::env::join_paths(self.tools.iter().cloned().chain(rest));
        path.expect("plain paths").to_string_lossy().into_owned()
    }

    fn env(&self) -> Environment {
        let home = std::env::var("HOME").expect("HOME is set");
        let rustup = ("RUSTUP_HOME".to_owned(), format!("{home}/.rustup"));
        let path = ("PATH".to_owned(), self.search_path());
        [rustup].into_iter().chain(toolchain_env()).chain([path]).collect()
    }
}

pub struct Judged {
    pub gate: GateResult,
    pub log: String,
}

impl Judged {
    /// Asserts the verdict, and that `reason` is part of the sentence that explains it.
    #[track_caller]
    pub fn is(&self, verdict: Verdict, reason: &str) -> &Self {
        let Self { gate, log } = self;
        let holds = decide(std::slice::from_ref(gate)) == verdict && gate.summary.contains(reason);
        let log = mini_ork::text::shorten(log, 6000);
        assert!(holds, "wanted {verdict} with {reason:?}, got {gate:#?}\n{log}");
        self
    }

    pub fn evidence(&self) -> &Evidence {
        self.gate.evidence.as_ref().expect("evidence")
    }

    /// The first line of each hunk, as `file:line`, with whether it is held.
    pub fn hunks(&self) -> Vec<(String, bool)> {
        let hunks = self.evidence().hunks.iter();
        hunks
            .map(|hunk| {
                (
                    format!("{}:{}", hunk.file, hunk.first_line),
                    matches!(hunk.hold, Hold::Held { .. }),
                )
            })
            .collect()
    }

    pub fn notes(&self) -> String {
        self.evidence().notes.join("\n")
    }

    /// How many commands printed `text`.
    pub fn runs_printing(&self, text: &str) -> usize {
        self.log.split("\n$ ").filter(|entry| entry.contains(text)).count()
    }
}
