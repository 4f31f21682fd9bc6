//! What an operator sees and sets: probes, metrics, logs, draining, retention and the disk's floor.

use insta::assert_snapshot;
use stand_ins::github::Signature;
use stand_ins::model::Reply;

use super::{Machine, get, manifests};
use crate::support::{Conversation, Ran, stats};

/// Waits until the metrics have `line`, since the database's figures may be a little old.
async fn metrics_with(log: &str, line: &str, token: Option<&str>) -> String {
    let started = std::time::Instant::now();
    loop {
        let (status, text) = get(log, "/metrics", token).await;
        if text.lines().any(|found| found == line) {
            return text;
        }
        assert!(status == 200 && started.elapsed().as_secs() < 300, "no `{line}`:\n{text}");
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
}

fn figure(metrics: &str, series: &str) -> f64 {
    let value = metrics.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    value.and_then(|value| value.parse().ok()).unwrap_or_else(|| panic!("no {series}:\n{metrics}"))
}

#[tokio::test]
async fn a_run_shows_in_the_metrics_and_the_json_log_and_then_expires() {
    const TOKEN: Option<&str> = Some("made-up-metrics-token");
    let mut talk = Conversation::prepare(stats::FILES).await;
    stats::script(&talk.deployment.model, stats::fix_with_test());
    talk.set("MINI_ORK_LOG_FORMAT", "json");
    talk.set("MINI_ORK_METRICS_TOKEN", TOKEN.unwrap());
    talk.deployment.serve(&[]).await;
    talk.label().await;
    talk.deployment.github.deliver_raw("issues", "{}", Signature::Wrong).await;

    let log = talk.deployment.log();
    assert_eq!(get(&log, "/readyz", None).await, (200, "ready\n".to_owned()));
    for wrong in [None, Some("a guess")] {
        assert_eq!(get(&log, "/metrics", wrong).await.0, 401);
    }
    let proven = r#"mini_ork_runs{status="waiting",verdict="PROVEN"} 1.0"#;
    let metrics = metrics_with(&log, proven, TOKEN).await;
    let installation =
        format!(r#"{{installation="{}"}}"#, talk.deployment.github.installation_id());
    let quota = |name| figure(&metrics, &format!("mini_ork_github_quota_{name}{installation}"));
    assert!(0.0 < quota("remaining") && quota("remaining") < quota("limit"), "{metrics}");
    assert!(figure(&metrics, "mini_ork_spend_usd_total") > 0.0);
    assert!(metrics.contains("mini_ork_webhooks_total{status=\"401\"} 1\n"), "{metrics}");
    for alerted_on in manifests::found(r"\b(mini_ork_\w+)") {
        assert!(metrics.contains(&format!("\n{alerted_on}")), "{alerted_on}");
    }
    assert!(!metrics.contains("acme") && !metrics.contains("stats"), "{metrics}");

    let id = talk.query("SELECT id FROM task_runs").await.remove(0);
    let whole_lines = log.rsplit_once('\n').unwrap().0.lines();
    let lines: Vec<serde_json::Value> =
        whole_lines.map(|line| serde_json::from_str(line).expect(line)).collect();
    let line = |message| lines.iter().find(|line| line["message"] == message).expect(&log);
    assert_eq!(line("queued")["run_id"], id);
    assert_eq!(line("verdict: PROVEN")["span"]["run_id"], id);

    // However short the retention, a run that waits for a person keeps its evidence.
    let dir = talk.run_dir().await;
    let tidied = Ran::of(&mut talk.deployment.command(&["worker", "--once", "--retain", "0s"]));
    assert!(tidied.code == 0 && dir.join("change.patch").exists(), "{}", tidied.stderr);
    talk.say("/mini-ork reject").await;
    assert!(talk.deployment.terminate().success());
    talk.deployment.serve(&["--retain", "0s"]).await;
    talk.deployment.until("the evidence has gone", || (!dir.exists()).then_some(())).await;
    assert_eq!(talk.runs().await, ["rejected PROVEN"]);
    assert_eq!(talk.query("SELECT action FROM audit_log").await, ["reject"]);
}

#[tokio::test]
async fn below_the_floor_runs_stay_queued_and_only_what_can_be_built_again_is_removed() {
    let mut talk = Conversation::prepare(stats::FILES).await;
    talk.share_files();
    talk.deployment.serve(&["--workers", "0"]).await;
    talk.repo.label(talk.issue, "writer", "mini-ork").await;
    let door = talk.deployment.log();
    metrics_with(&door, r#"mini_ork_queue_depth{queue="webhooks"} 1.0"#, None).await;

    let floor = ["--min-free-mb", "9999999999"];
    let (full, cache) = (Machine::new(), "cache/1/build");
    std::fs::create_dir_all(full.home().join(cache)).unwrap();
    let log = full.run(&talk, &["worker", "--once", floor[0], floor[1]]).stderr;
    assert!(log.contains("starting no new runs") && !full.home().join(cache).exists(), "{log}");
    assert_eq!(talk.runs().await, ["queued -"]);
    let metrics = metrics_with(&door, r#"mini_ork_queue_depth{queue="runs"} 1.0"#, None).await;
    assert!(figure(&metrics, r#"mini_ork_queue_age_seconds{queue="runs"}"#) > 0.0);

    let worker =
        Machine::with_worker(&talk, &["--listen", "127.0.0.1:0", floor[0], floor[1]]).await;
    worker.until_logged(&talk, "listening on").await;
    let unready = (503, "the disk is below its floor\n".to_owned());
    assert_eq!(get(&worker.log(), "/readyz", None).await, unready);
    assert_eq!(get(&worker.log(), "/healthz", None).await.0, 200);
}

#[tokio::test]
async fn a_stop_that_cannot_wait_hands_the_run_back_at_once() {
    let mut talk = Conversation::prepare(stats::FILES).await;
    talk.share_files();
    talk.deployment.serve(&["--workers", "0"]).await;
    talk.deployment.model.always(stats::PLANNER, Reply::stall());
    talk.repo.label(talk.issue, "writer", "mini-ork").await;

    for (sitting, (drain, signals)) in [("1h", 2), ("1ms", 1)].into_iter().enumerate() {
        let mut worker = Machine::with_worker(&talk, &["--drain", drain]).await;
        let asked = || stats::requests_of(&talk.deployment.model, stats::PLANNER).len();
        talk.deployment.until("the planner", || (asked() > sitting).then_some(())).await;
        for _ in 0..signals {
            worker.signal("TERM");
            worker.until_logged(&talk, "draining").await;
        }

        assert!(worker.wait().success(), "{}", worker.log());
        let free =
            "SELECT status FROM task_runs WHERE holder IS NULL AND due_at > 0 AND attempts = 0";
        assert_eq!(talk.query(free).await, ["running"]);
    }
}

#[tokio::test]
async fn a_wrong_setting_stops_a_worker_with_its_name() {
    let talk = Conversation::prepare(&[]).await;
    let start_with = |name: &str, value: &str| {
        let mut worker = talk.deployment.command(&["worker", "--once"]);
        format!("{name}={value}\n{}\n", Ran::of(worker.env(name, value)).refusal())
    };
    let messages = [
        start_with("MINI_ORK_EVIDENCE_URL", "/var/evidence"),
        start_with("MINI_ORK_EVIDENCE_URL", "memory:///"),
        start_with("MINI_ORK_LOG_FORMAT", "xml"),
        start_with("MINI_ORK_APP_ID", ""),
    ];
    assert_snapshot!(messages.concat(), @"
    MINI_ORK_EVIDENCE_URL=/var/evidence
    error: MINI_ORK_EVIDENCE_URL must be s3://bucket/prefix, gs://bucket/prefix, az://container/prefix or file:///directory
    MINI_ORK_EVIDENCE_URL=memory:///
    error: MINI_ORK_EVIDENCE_URL must be s3://bucket/prefix, gs://bucket/prefix, az://container/prefix or file:///directory
    MINI_ORK_LOG_FORMAT=xml
    error: MINI_ORK_LOG_FORMAT must be `text` or `json`
    MINI_ORK_APP_ID=
    error: set MINI_ORK_APP_ID from the GitHub App's settings page; see docs/service.md
    ");
    let unwritable = start_with("MINI_ORK_EVIDENCE_URL", "file:///dev/null/evidence");
    assert!(unwritable.contains("error: cannot use MINI_ORK_EVIDENCE_URL"), "{unwritable}");
}
