//! Three workers finish a queue of runs, each exactly once, whatever is done to them.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use stand_ins::github::{Repo, Role};

use super::{Machine, get, manifests};
use crate::support::{Conversation, Dice, Postgres, Seaweed};

/// As little as is still real: an agent, a patch, a verifier that proves it, and a pull request.
const FILES: &[(&str, &str)] = &[
    (".github/mini-ork.yml", "delivery: push"),
    (".mini-ork/recipes/tiny/check.sh", "#!/bin/sh\ntest -s done\n"),
    (
        ".mini-ork/recipes/tiny/workflow.yaml",
        "nodes: [{name: write, type: implementer}, {name: check, type: verifier, verifier_ref: check.sh}]\n\
         edges: [{from: write, to: check}]",
    ),
];
/// It notes its task in `$0/started`, and waits for as long as there is a `$0/hold`.
const AGENT: &str = r#"grep -o 'task-[0-9]*' | head -n 1 >done; cat done >>"$0/started"
while [ -e "$0/hold" ]; do sleep 0.1; done; echo Done."#;
const ONE_AT_A_TIME: [&str; 2] = ["--workers", "1"];
const WAITING: &str = "SELECT CAST(COUNT(*) AS TEXT) FROM task_runs WHERE status = 'waiting'";

struct Campaign {
    talk: Conversation,
    /// With the numbers of their issues.
    repos: Vec<(Repo, Vec<u64>)>,
    /// Where the agents look.
    board: PathBuf,
}

impl Campaign {
    /// Labels `issues` issues in each of so many `repositories`, with no worker yet.
    async fn queue(mut talk: Conversation, repositories: usize, issues: usize) -> Self {
        let board = talk.deployment.home().with_file_name(".config/mini-ork");
        let agent =
            serde_json::json!({"kind": "executable", "command": ["sh", "-c", AGENT, board]});
        fs::create_dir_all(&board).unwrap();
        fs::write(board.join("agents.yaml"), format!("providers: {{agent: {agent}}}")).unwrap();
        fs::write(board.join("safety.yaml"), "sandbox: none").unwrap();
        talk.deployment.serve(&["--workers", "0"]).await;
        let mut repos = Vec::new();
        for index in 0..repositories {
            let repo = talk.deployment.github.create_repo(&format!("acme/r{index}"), "main", FILES);
            repo.grant("writer", Role::Write);
            let mut numbers = Vec::new();
            for task in index * issues..(index + 1) * issues {
                let number = repo.open_issue("writer", &format!("Do task-{task}"), "Soon.").await;
                assert_eq!(repo.label(number, "writer", "mini-ork:tiny").await.status, Some(202));
                numbers.push(number);
            }
            repos.push((repo, numbers));
        }
        Self { talk, repos, board }
    }

    /// How often an agent has been started.
    fn starts(&self) -> usize {
        fs::read_to_string(self.board.join("started")).unwrap_or_default().lines().count()
    }

    async fn until_starts(&self, count: usize) {
        self.talk
            .deployment
            .until("the agents start", || (self.starts() >= count).then_some(()))
            .await;
    }

    /// Each issue has one run, whose every step is on record once and shown on GitHub once.
    async fn assert_each_once(&self, status: &str, checks: &[&str]) {
        let total = self.repos.iter().map(|(_, issues)| issues.len()).sum();
        assert_eq!(self.talk.runs().await, vec![format!("{status} PROVEN"); total]);
        for step in [r#"node_finished","node":"write""#, r#"gate"%"name":"check""#, "judged"] {
            let runs =
                format!(r#"SELECT run_id FROM run_events WHERE detail LIKE '{{"kind":"{step}%'"#);
            let mut runs = self.talk.query(&format!("{runs} ORDER BY run_id")).await;
            assert_eq!(runs.len(), total, "{step}");
            runs.dedup();
            assert_eq!(runs.len(), total, "{step}");
        }
        let counted = self.talk.query("SELECT CAST(SUM(runs) AS TEXT) FROM track_records").await;
        assert_eq!(counted, [total.to_string()]);
        for (repo, issues) in &self.repos {
            let pulls = repo.pulls();
            assert_eq!(pulls.len(), issues.len());
            for &issue in issues {
                let pull = pulls.iter().find(|pull| pull.head == format!("mini-ork/issue-{issue}"));
                let head = &pull.expect("its pull request").head_sha;
                let done = repo.file(head, "done").expect("the agent's file");
                assert_eq!(format!("Do {}", done.trim()), repo.issue(issue).title);
                assert_eq!(repo.comments(issue).len(), 1, "{:#?}", repo.comments(issue));
                let mut names: Vec<_> =
                    repo.check_runs(head).into_iter().map(|it| it.name).collect();
                names.sort();
                assert_eq!(names, checks, "{} #{issue}", repo.full_name());
            }
        }
    }
}

const CHECKS: &[&str] =
    &["mini-ork / approval", "mini-ork / check", "mini-ork / scope", "mini-ork / verdict"];

#[tokio::test]
async fn a_stop_lets_the_run_at_work_finish_and_starts_no_other() {
    let mut talk = Conversation::prepare(&[]).await;
    talk.share_files();
    let campaign = Campaign::queue(talk, 1, 2).await;
    let talk = &campaign.talk;
    fs::write(campaign.board.join("hold"), "").unwrap();
    let mut worker =
        Machine::with_worker(talk, &["--workers=1", "--drain=1h", "--listen=127.0.0.1:0"]).await;
    campaign.until_starts(1).await;
    talk.until_rows("SELECT status FROM task_runs ORDER BY created_at", &["running", "queued"])
        .await;

    worker.signal("TERM");
    worker.until_logged(talk, "draining").await;
    assert_eq!(get(&worker.log(), "/readyz", None).await, (503, "draining\n".to_owned()));
    fs::remove_file(campaign.board.join("hold")).unwrap();

    assert!(worker.wait().success());
    assert_eq!(talk.runs().await, ["waiting PROVEN", "queued -"]);
}

/// Each blow falls while every worker waits for its agent, so no outcome depends on timing.
#[tokio::test]
#[ignore = "needs the tools that `make test-all` installs"]
async fn one_worker_is_killed_and_one_is_paused_and_postgres_crashes() {
    let (mut postgres, mut talk) = (Postgres::start(), Conversation::prepare(&[]).await);
    talk.share_files();
    talk.set("MINI_ORK_DB", &postgres.url);
    let campaign = Campaign::queue(talk, 2, 3).await;
    let talk = &campaign.talk;
    fs::write(campaign.board.join("hold"), "").unwrap();
    let killed = Machine::with_worker(talk, &ONE_AT_A_TIME).await;
    let paused = Machine::with_worker(talk, &ONE_AT_A_TIME).await;
    let _spared = Machine::with_worker(talk, &ONE_AT_A_TIME).await;
    campaign.until_starts(3).await;
    talk.until_rows("SELECT id FROM webhooks WHERE due_at IS NOT NULL", &[]).await;

    assert_eq!(wanted_by_scalers(talk).await, ["6", "6"]);

    drop(killed);
    paused.signal("STOP");
    postgres.crash();
    postgres.recover();
    talk.expire_leases().await;
    fs::remove_file(campaign.board.join("hold")).unwrap();
    let _replacement = Machine::with_worker(talk, &ONE_AT_A_TIME).await;
    talk.until_rows(WAITING, &["6"]).await;
    paused.signal("CONT");
    paused.until_logged(talk, "another worker has taken over this run").await;
    talk.settle().await;

    campaign.assert_each_once("waiting", CHECKS).await;
    assert_eq!(wanted_by_scalers(talk).await, ["0", "0"]);
}

/// What the queries of the Kubernetes manifests say.
async fn wanted_by_scalers(talk: &Conversation) -> Vec<String> {
    let mut answers = Vec::new();
    for query in manifests::found(r"(?s)query: >-(.*?\) queue\n)") {
        answers.extend(talk.query(&format!("SELECT CAST(({query}) AS TEXT)")).await);
    }
    answers
}

/// Leases run out in their own time here. `MINI_ORK_SEED` picks other blows.
#[tokio::test]
#[ignore = "takes minutes; `make test-kills` runs it"]
async fn two_hundred_runs_with_blows_at_random_moments() {
    const WORKER: [&str; 6] = ["--workers", "1", "--per-repository", "2", "--sweep-every", "1m"];
    const PUBLISHED: &str = "SELECT id FROM task_runs WHERE status = 'published'";
    /// Longer than a lease.
    const PAUSE: Duration = Duration::from_secs(25);
    let mut dice = Dice(std::env::var("MINI_ORK_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let (mut postgres, s3) = (Postgres::start(), Seaweed::start());
    let mut talk = Conversation::prepare(&[]).await;
    talk.set("MINI_ORK_DB", &postgres.url);
    talk.deployment.env.extend(s3.env());
    let campaign = Campaign::queue(talk, 8, 25).await;
    let (talk, started) = (&campaign.talk, Instant::now());
    let mut workers = Vec::new();
    for _ in 0..3 {
        workers.push(Machine::with_worker(talk, &WORKER).await);
    }

    let (mut frozen, mut blows) = (None::<(usize, Instant)>, [0; 3]);
    while talk.query(PUBLISHED).await.len() < 200 {
        let ended = "SELECT note FROM task_runs WHERE status IN ('failed', 'escalated')";
        assert_eq!(talk.query(ended).await, [""; 0]);
        assert!(started.elapsed() < Duration::from_hours(1), "{:?}", talk.runs().await);
        tokio::time::sleep(Duration::from_millis(dice.below(8000) as u64)).await;
        approve_what_is_ready(&campaign).await;
        if let Some((index, _)) = frozen.take_if(|(_, since)| since.elapsed() > PAUSE) {
            workers[index].signal("CONT");
        }
        let (index, blow) = (dice.below(workers.len()), dice.below(blows.len()));
        match blow {
            0 if frozen.is_none_or(|(other, _)| other != index) => {
                workers[index].signal("KILL");
                workers[index] = Machine::with_worker(talk, &WORKER).await;
            }
            1 if frozen.is_none() => {
                workers[index].signal("STOP");
                frozen = Some((index, Instant::now()));
            }
            2 if dice.below(2) == 0 => {
                postgres.crash();
                postgres.recover();
            }
            _ => continue,
        }
        blows[blow] += 1;
    }
    if let Some((index, _)) = frozen {
        workers[index].signal("CONT");
    }
    talk.settle().await;

    let ([kills, pauses, crashes], starts) = (blows, campaign.starts());
    println!(
        "{:.0?}: {kills} kills, {pauses} pauses, {crashes} crashes, {starts} agents",
        started.elapsed()
    );
    assert!(blows.iter().all(|count| *count > 0));
    // A blow costs at most the node that each worker it hits had under way.
    assert!(starts <= 200 + kills + pauses + crashes * workers.len());
    campaign.assert_each_once("published", CHECKS).await;
}

async fn approve_what_is_ready(campaign: &Campaign) {
    for (repo, issues) in &campaign.repos {
        for pull in repo.pulls().iter().filter(|pull| repo.comments(pull.number).is_empty()) {
            let announcement = format!("#{} is ready", pull.number);
            let announces = |issue: &u64| {
                repo.comments(*issue).iter().any(|it| it.body.contains(&announcement))
            };
            if issues.iter().any(announces) {
                repo.comment(pull.number, "writer", "/mini-ork approve").await;
            }
        }
    }
}
