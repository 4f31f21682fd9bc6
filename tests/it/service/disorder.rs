//! Events that come late, twice, out of order or never.

use insta::assert_snapshot;
use stand_ins::github::{Delivery, Fault, Signature, State};

use crate::support::{Conversation, Dice, stats};

#[tokio::test]
async fn what_happened_while_the_service_was_down_is_found_and_its_late_webhook_is_not_news() {
    let mut talk = Conversation::start(stats::fix_with_test()).await;
    talk.deployment.kill();
    let label = talk.repo.label(talk.issue, "writer", "mini-ork").await;
    talk.repo.comment(talk.issue, "writer", "Thanks.").await;
    talk.repo.edit_comment(talk.repo.comments(1)[0].id, "writer", "/mini-ork cancel").await;

    talk.deployment.serve(&[]).await;
    talk.deployment.until("the verdict", || talk.repo.pulls().pop()).await;
    talk.deployment.github.redeliver(&label).await;
    talk.settle().await;

    assert_eq!(
        (talk.runs().await, talk.comments(talk.issue).len()),
        (vec!["waiting PROVEN".to_owned()], 2)
    );
}

#[tokio::test]
async fn an_outsiders_edit_just_before_the_label_or_after_a_missed_one_is_not_worked_on() {
    let mut talk = Conversation::start(Vec::new()).await;
    talk.repo.edit_issue(talk.issue, "reporter", stats::TITLE, "Swapped.").await;
    talk.label().await;

    talk.deployment.kill();
    let second = talk.repo.open_issue("reporter", "Harmless", "Harmless.").await;
    talk.repo.label(second, "writer", "mini-ork").await;
    talk.repo.edit_issue(second, "reporter", "Swapped", "Harmless.").await;
    talk.deployment.serve(&[]).await;
    let refusal = talk.deployment.until("the reply", || talk.comments(second).pop()).await;

    assert_snapshot!([talk.status_comment(), refusal].join("\n---\n"), @"
    I cannot start on this issue. Once this is mended, comment `/mini-ork run`.

    ```text
    someone without write access edited it less than a minute before it was handed to me; read it again
    ```
    ---
    I cannot start on this issue. Once this is mended, comment `/mini-ork run`.

    ```text
    someone without write access edited it after it was handed to me; read it again
    ```
    ");
    assert_eq!(talk.runs().await, [""; 0]);
}

#[tokio::test]
async fn a_label_and_its_removal_count_in_the_order_in_which_they_happened() {
    let talk = Conversation::start(stats::fix_with_test()).await;
    let github = &talk.deployment.github;
    github.drop_webhooks(true);
    let first = talk.repo.label(talk.issue, "writer", "mini-ork").await;
    let off = talk.repo.unlabel(talk.issue, "writer", "mini-ork").await;
    talk.repo.label(talk.issue, "writer", "mini-ork").await;
    let off_again = talk.repo.unlabel(talk.issue, "writer", "mini-ork").await;
    github.drop_webhooks(false);

    github.redeliver(&off).await;
    github.redeliver(&first).await;
    talk.settle().await;
    assert_eq!(talk.runs().await, [""; 0]);

    talk.label().await;
    github.redeliver(&off_again).await;
    talk.settle().await;
    assert_eq!(talk.runs().await, ["waiting PROVEN"]);
}

/// A lane that needs no script, so that it can be asked any number of times.
const LANE: &str = r#"case $MINI_ORK_NODE_TYPE in
planner) echo '{"objective": "Write it.", "verifier_contract": {"checks": [{"id": "a", "description": "It is there."}]}}' ;;
implementer) name=$(grep -o 'module_[0-9]*' | head -n 1); printf 'def double(x):\n    return x * 2\n' >$name.py
  printf 'import unittest\nfrom %s import double\nclass T(unittest.TestCase):\n    def test(self):\n        self.assertEqual(double(4), 8)\n' $name >tests/test_$name.py ;;
reviewer) echo '{"approved": true}' ;;
esac"#;
const SPOILT: [&str; 9] = [
    "checks/create",
    "git/fetch",
    "git/push",
    "issues/create-comment",
    "issues/update-comment",
    "pulls/create",
    "pulls/get",
    "pulls/merge",
    "repos/get-collaborator-permission-level",
];
const ENDINGS: [(&str, &str); 3] =
    [("approve", "**Merged**"), ("reject", "Rejected by"), ("cancel", "Cancelled by")];

/// Three issues go to a merge, a rejection and a cancellation, while webhooks are dropped,
/// repeated and reordered, calls fail before or after they land, and the service is killed.
async fn campaign(seed: u64) {
    const SERVE: [&str; 2] = ["--sweep-every", "1s"];
    let (mut talk, mut dice) = (Conversation::prepare(stats::FILES).await, Dice(seed));
    let config = talk.deployment.home().join("config");
    let agents = serde_json::json!({"providers": {"lane": {"kind": "executable", "command": ["sh", "-c", LANE]}}});
    std::fs::create_dir_all(&config)
        .and_then(|()| std::fs::write(config.join("agents.yaml"), agents.to_string()))
        .expect("settings");
    talk.deployment.serve(&SERVE).await;
    talk.swept().await;
    let mut issues = Vec::new();
    for number in 0..ENDINGS.len() {
        issues.push(
            talk.repo
                .open_issue(
                    "reporter",
                    &format!("Importing module_{number} crashes"),
                    "It raises ImportError.",
                )
                .await,
        );
    }
    let (mut told, mut sent, mut kills) = (vec![0; issues.len()], 0, 0);
    let has_ended = |talk: &Conversation, index: usize| {
        talk.comments(issues[index]).first().is_some_and(|status| status.contains(ENDINGS[index].1))
    };
    let (started, mut in_flight) = (std::time::Instant::now(), Vec::<Delivery>::new());
    for step in 0.. {
        let was_pausing = talk.end_pauses().await;
        if !was_pausing && (0..issues.len()).all(|index| has_ended(&talk, index)) {
            break;
        }
        let said: Vec<_> = issues.iter().flat_map(|issue| talk.comments(*issue)).collect();
        let is_refused = said.iter().any(|comment| comment.starts_with("Nothing was"));
        assert!(
            !is_refused && started.elapsed().as_secs() < 600,
            "seed {seed}: {said:#?}\n{}",
            talk.deployment.log()
        );
        let (github, index) = (&talk.deployment.github, dice.below(issues.len()));
        github.drop_webhooks(true);
        let is_ready =
            talk.comments(issues[index]).first().is_some_and(|status| status.contains("is ready"));
        match told[index] {
            0 => drop(talk.repo.label(issues[index], "writer", "mini-ork").await),
            1 if is_ready => drop(
                talk.repo
                    .comment(issues[index], "writer", &format!("/mini-ork {}", ENDINGS[index].0))
                    .await,
            ),
            _ => told[index] -= 1,
        }
        told[index] += 1;
        let mut fresh = github.deliveries().await.split_off(sent);
        sent += fresh.len();
        fresh.retain(|delivery| delivery.status.is_none() && dice.below(3) > 0);
        in_flight.extend(fresh);
        if !in_flight.is_empty() {
            let delivery = in_flight.swap_remove(dice.below(in_flight.len()));
            github.drop_webhooks(false);
            github.redeliver_as_new(&delivery).await;
            github.drop_webhooks(true);
            in_flight.extend((dice.below(3) == 0).then_some(delivery));
        }
        match dice.below(10) {
            _ if step > 60 => {}
            0 | 1 => github.fail_next(SPOILT[dice.below(SPOILT.len())], Fault::After(502)),
            2 => github.fail_next(SPOILT[dice.below(SPOILT.len())], Fault::Before(500)),
            3 if dice.below(4) == 0 => github.expire_tokens(),
            4 if kills < 4 => {
                kills += 1;
                talk.deployment.kill();
                talk.deployment.serve(&SERVE).await;
            }
            _ => {}
        }
        tokio::time::sleep(std::time::Duration::from_millis(150)).await;
    }
    talk.settle().await;
    expect_each_ending_once(&talk, &issues, seed).await;
}

async fn expect_each_ending_once(talk: &Conversation, issues: &[u64], seed: u64) {
    let pulls = talk.repo.pulls();
    assert_eq!((pulls.len(), talk.runs().await.len()), (3, 3), "seed {seed}");
    for (issue, wanted) in
        issues.iter().zip([(State::Closed, true), (State::Closed, false), (State::Open, false)])
    {
        let pull = pulls
            .iter()
            .find(|pull| pull.head == format!("mini-ork/issue-{issue}"))
            .expect("its pull request");
        assert_eq!((pull.state, pull.is_merged()), wanted, "seed {seed}");
        assert_eq!(talk.comments(*issue).len(), 3, "seed {seed}: {:#?}", talk.comments(*issue));
        let mut checks: Vec<_> =
            talk.repo.check_runs(&pull.head_sha).into_iter().map(|check| check.name).collect();
        let count = checks.len();
        checks.sort();
        checks.dedup();
        assert!(
            checks.len() == count
                && (!pull.is_merged() || checks.contains(&"mini-ork / verdict".to_owned())),
            "seed {seed}: {checks:?}"
        );
    }
}

/// `MINI_ORK_SEEDS=50` tries more.
#[tokio::test]
#[ignore = "slow"]
async fn a_campaign_of_faults_ends_with_every_issue_right_and_nothing_twice() {
    for seed in 1..=std::env::var("MINI_ORK_SEEDS").map_or(1, |seeds| seeds.parse().unwrap()) {
        campaign(seed).await;
    }
}

#[tokio::test]
async fn an_issue_that_is_opened_with_the_label_starts_one_run() {
    let talk = Conversation::start(stats::fix_with_test()).await;
    let labeled = talk.repo.label(talk.issue, "writer", "mini-ork").await;
    let mut opened: serde_json::Value = serde_json::from_slice(&labeled.body).unwrap();
    opened["action"] = "opened".into();
    opened.as_object_mut().unwrap().remove("label");

    talk.deployment.github.deliver_raw("issues", opened.to_string(), Signature::Valid).await;
    talk.settle().await;

    assert_eq!(
        (talk.runs().await, talk.repo.pulls().len()),
        (vec!["waiting PROVEN".to_owned()], 1)
    );
}

#[tokio::test]
async fn a_missed_label_starts_nothing_if_the_issues_edits_cannot_be_read() {
    let mut talk = Conversation::start(Vec::new()).await;
    talk.deployment.kill();
    talk.repo.label(talk.issue, "writer", "mini-ork").await;
    talk.deployment.github.fail_next("graphql/query", Fault::Before(403));

    talk.deployment.serve(&[]).await;

    let refusal = talk.deployment.until("the reply", || talk.comments(talk.issue).pop()).await;
    assert!(refusal.contains("cannot tell whether the issue was edited since"), "{refusal}");
    assert_eq!(talk.runs().await, [""; 0]);
}
