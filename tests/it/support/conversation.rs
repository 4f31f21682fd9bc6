//! A conversation with the real service about one issue. Each verb returns once the bot is at rest.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use stand_ins::deployment::Deployment;
use stand_ins::github::{Pull, Repo, Role};
use stand_ins::model::Reply;

use super::{BINARY, redacted, stats};

pub struct Conversation {
    pub deployment: Deployment,
    pub repo: Repo,
    pub issue: u64,
}

impl Conversation {
    /// The service runs, the issue is open, and the model will play this implementer.
    pub async fn start(implementer: Vec<Reply>) -> Self {
        let mut conversation = Self::prepare(stats::FILES).await;
        stats::script(&conversation.deployment.model, implementer);
        conversation.deployment.serve(&[]).await;
        conversation.swept().await;
        conversation
    }

    /// As far as a proven pull request that waits for approval.
    pub async fn proven() -> Self {
        let conversation = Self::start(stats::fix_with_test()).await;
        conversation.label().await;
        assert_eq!(
            conversation.runs().await,
            ["waiting PROVEN"],
            "{}",
            conversation.deployment.log()
        );
        conversation
    }

    /// With the service not yet started, and nothing scripted.
    pub async fn prepare(files: &[(&str, &str)]) -> Self {
        let deployment = Deployment::new(BINARY).await;
        let repo = deployment.github.create_repo("acme/stats", "main", files);
        for (user, role) in
            [("writer", Role::Write), ("triager", Role::Triage), ("reporter", Role::Read)]
        {
            repo.grant(user, role);
        }
        let issue = repo.open_issue("reporter", stats::TITLE, stats::ISSUE).await;
        Self { deployment, repo, issue }
    }

    pub async fn label(&self) {
        assert_eq!(self.repo.label(self.issue, "writer", "mini-ork").await.status, Some(202));
        self.settle().await;
    }

    /// A writer comments on the pull request, or with none on the issue. Returns the first reply.
    pub async fn say(&self, text: &str) -> String {
        let number = self.repo.pulls().last().map_or(self.issue, |pull| pull.number);
        let before = self.repo.comments(number).len();
        self.repo.comment(number, "writer", text).await;
        self.settle().await;
        self.comments(number).into_iter().nth(before + 1).unwrap_or_default()
    }

    /// Waits until no webhook is unhandled and no run has anything to do.
    pub async fn settle(&self) {
        let started = Instant::now();
        loop {
            let delivered = self.deployment.github.deliveries().await.len();
            if self.is_at_rest().await
                && self.deployment.github.deliveries().await.len() == delivered
            {
                return;
            }
            assert!(
                started.elapsed() < Duration::from_mins(3),
                "never at rest:\n{}",
                self.deployment.log()
            );
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Has whatever waits to be tried again go on now, since the pauses double with each fault.
    /// Returns whether anything did.
    pub async fn end_pauses(&self) -> bool {
        let mut ended = Vec::new();
        for table in ["webhooks", "task_runs"] {
            let pausing = "due_at IS NOT NULL AND holder IS NULL AND attempts > 0";
            let end = format!("UPDATE {table} SET due_at = 0 WHERE {pausing} RETURNING id");
            ended.extend(self.query(&end).await);
        }
        !ended.is_empty()
    }

    pub async fn is_at_rest(&self) -> bool {
        let soon = jiff::Timestamp::now().as_millisecond() + 60_000;
        let busy = format!(
            "SELECT id FROM webhooks WHERE due_at IS NOT NULL
             UNION ALL SELECT id FROM task_runs WHERE holder IS NOT NULL OR due_at < {soon}"
        );
        self.query(&busy).await.is_empty()
    }

    /// Waits until the service has looked for missed events once.
    pub async fn swept(&self) {
        let started = Instant::now();
        while self.query("SELECT marker FROM outbox WHERE marker LIKE '%/swept'").await.is_empty() {
            assert!(
                started.elapsed() < Duration::from_mins(1),
                "no sweep:\n{}",
                self.deployment.log()
            );
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Starts the service anew, which then looks for missed events.
    pub async fn sweep_again(&mut self) {
        self.deployment.kill();
        self.query("DELETE FROM outbox WHERE marker LIKE '%/swept' RETURNING marker").await;
        self.deployment.serve(&[]).await;
        self.swept().await;
        self.settle().await;
    }

    /// Each run's status and verdict, oldest first.
    pub async fn runs(&self) -> Vec<String> {
        self.query(
            "SELECT status || ' ' || COALESCE(verdict, '-') FROM task_runs ORDER BY created_at",
        )
        .await
    }

    pub async fn run_dir(&self) -> PathBuf {
        let id = self.query("SELECT id FROM task_runs ORDER BY created_at DESC").await.remove(0);
        self.deployment.home().join("runs").join(id)
    }

    pub async fn query(&self, sql: &str) -> Vec<String> {
        let own = self.deployment.home().join("state.db").display().to_string();
        super::query(self.deployment.env.get("MINI_ORK_DB").unwrap_or(&own), sql).await
    }

    pub fn pull(&self) -> Pull {
        self.repo
            .pulls()
            .pop()
            .unwrap_or_else(|| panic!("no pull request:\n{}", self.deployment.log()))
    }

    pub fn status_comment(&self) -> String {
        self.comments(self.issue).remove(0)
    }

    /// Without ids, times and markers.
    pub fn comments(&self, number: u64) -> Vec<String> {
        let visible =
            |body: &str| redacted(body.split("\n\n<!-- mini-ork").next().unwrap_or_default());
        self.repo.comments(number).iter().map(|comment| visible(&comment.body)).collect()
    }

    /// The check runs on the pull request's head, a line each.
    pub fn checks(&self) -> String {
        let checks = self.repo.check_runs(&self.pull().head_sha);
        let line = |check: &stand_ins::github::CheckRun| {
            Some(format!("{}: {:?}", check.name, check.conclusion?))
        };
        checks
            .iter()
            .map(|check| line(check).expect("checks are created completed"))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// Whatever else a test is about, nothing that the real services would refuse was sent.
impl Drop for Conversation {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.deployment.github.violations(), [""; 0]);
            assert_eq!(self.deployment.model.violations(), [""; 0]);
            assert!(!self.deployment.log().contains("panicked"), "{}", self.deployment.log());
        }
    }
}
