//! The evidence pages: who sees what, and what a browser makes of it.

mod access;
mod browser;
mod chromium;
mod file;
mod list;
mod run;
pub mod visitor;

use stand_ins::model::Reply;

pub use self::visitor::Visitor;
use crate::support::{Conversation, Postgres, stats};

/// One time for all planted runs, so that no midnight falls between them.
static STARTED_AT: std::sync::LazyLock<i64> =
    std::sync::LazyLock::new(|| jiff::Timestamp::now().as_millisecond());

/// A path too, as where one proxy serves several things.
pub const PUBLIC_URL: &str = "http://ork.test/ork";
pub const OPERATOR_TOKEN: &str = "made-up-operator-token";

/// A service with sign-in, on a repository that `reporter` can read.
pub struct Site {
    pub talk: Conversation,
    /// `http://127.0.0.1:<port>`
    pub origin: String,
}

impl Site {
    pub async fn start() -> Self {
        Self::at(PUBLIC_URL, Conversation::prepare(stats::FILES).await).await
    }

    async fn on(postgres: &Postgres) -> Self {
        let mut talk = Conversation::prepare(stats::FILES).await;
        talk.deployment.env.insert("MINI_ORK_DB".into(), postgres.url.clone());
        Self::at(PUBLIC_URL, talk).await
    }

    pub async fn at(public_url: &str, mut talk: Conversation) -> Self {
        let deployment = &mut talk.deployment;
        deployment.github.allow_callback(format!("{public_url}/sign-in/callback"));
        let settings = [
            ("MINI_ORK_PUBLIC_URL", public_url.to_owned()),
            ("MINI_ORK_CLIENT_ID", deployment.github.client_id()),
            ("MINI_ORK_CLIENT_SECRET", deployment.github.client_secret()),
            ("MINI_ORK_OPERATOR_TOKEN", OPERATOR_TOKEN.to_owned()),
        ];
        deployment.env.extend(settings.map(|(name, value)| (name.to_owned(), value)));
        let mut site = Self { talk, origin: String::new() };
        site.restart().await;
        site
    }

    pub async fn restart(&mut self) {
        self.talk.deployment.kill();
        self.origin = self.talk.deployment.serve(&[]).await.replace("/webhook", "");
    }

    /// Has the issue worked on, and returns the run's id.
    async fn run(&self, implementer: Vec<Reply>) -> String {
        stats::script(&self.talk.deployment.model, implementer);
        self.talk.label().await;
        self.latest_run().await
    }

    async fn latest_run(&self) -> String {
        self.talk.query("SELECT id FROM task_runs ORDER BY created_at DESC").await.remove(0)
    }

    /// Records a finished run on `repo`, without the time that making one takes.
    async fn plant(&self, id: &str, repo: &stand_ins::github::Repo, row: &str) {
        let request = serde_json::json!({
            "title": format!("Title of {id}"), "base": "1".repeat(40), "settings_from": "1".repeat(40),
            "claim": "fix", "accepts_test_changes": false, "warnings": [],
        });
        let (number, name) = (repo.id(), repo.full_name());
        let repository =
            serde_json::json!({"id": number, "full_name": name, "default_branch": "main"});
        let [recipe, status, verdict, cost, age] = row.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{row} is not `recipe status verdict cost days-ago`")
        };
        let now = *STARTED_AT;
        let run = format!(
            "INSERT INTO task_runs (id, recipe, status, verdict, spent_usd, created_at, updated_at, request, on_repository)
             VALUES ('{id}', '{recipe}', '{status}', NULLIF('{verdict}', '-'), {cost},
                     ({now} / 86400000 - {age}) * 86400000, {now}, '{request}', {number}) RETURNING id"
        );
        let thread = format!(
            "INSERT INTO issue_runs (run_id, webhook_id, repository_id, repository, issue, base_branch)
             VALUES ('{id}', '{id}', {number}, '{repository}', 100 + {age}, 'main') RETURNING run_id"
        );
        self.talk.query(&run).await;
        self.talk.query(&thread).await;
    }

    /// Its id is `<parent>-child`.
    async fn plant_child(&self, parent: &str) {
        let child = format!(
            "INSERT INTO task_runs (id, recipe, status, created_at, updated_at, request, parent_id, root_id)
             SELECT id || '-child', recipe, status, created_at, updated_at, request, id, id
             FROM task_runs WHERE id = '{parent}' RETURNING id"
        );
        self.talk.query(&child).await;
    }

    async fn plant_record(&self, repo: &stand_ins::github::Repo, figures: &str) {
        let record = format!(
            "INSERT INTO track_records (repository, runs, proven, merged, rejected, reverted, pulls_merged, cost_usd)
             VALUES ('github:{}', {figures}) RETURNING repository",
            repo.id()
        );
        self.talk.query(&record).await;
    }

    pub fn stranger(&self) -> Visitor {
        Visitor::new(PUBLIC_URL, &self.origin)
    }

    pub async fn operator(&self) -> Visitor {
        let mut visitor = self.stranger();
        assert_eq!(visitor.post("/sign-in", &format!("token={OPERATOR_TOKEN}")).await.status, 200);
        visitor
    }

    pub async fn person(&self, login: &str) -> Visitor {
        self.talk.deployment.github.browse_as(Some(login));
        let mut visitor = self.stranger();
        let landing = visitor.get("/sign-in/github").await;
        assert_eq!(landing.status, 200, "{}\n{}", landing.body, self.talk.deployment.log());
        visitor
    }
}

/// A first patch that breaks a test. The second is sound, and has a line that no test needs.
fn second_attempt() -> Vec<Reply> {
    let guard = "    if not values:\n        raise ValueError(\"no values\")\n    ordered =";
    let source = stats::fixed_source().replace("    ordered =", guard);
    let mut replies = stats::breaking_fix();
    replies.extend([stats::write("stats.py", &source), stats::done()]);
    replies
}
