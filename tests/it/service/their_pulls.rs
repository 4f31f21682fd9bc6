//! People's own pull requests.

use insta::assert_snapshot;
use stand_ins::github::Conclusion;

use crate::support::{Conversation, stats};

pub async fn certifying(more: &str) -> Conversation {
    let settings = format!("{}certify: {{enabled: true}}\n{more}", stats::SETTINGS);
    let mut talk = Conversation::prepare(&[
        stats::FILES[0],
        stats::FILES[1],
        (".github/mini-ork.yml", &settings),
    ])
    .await;
    talk.deployment.serve(&[]).await;
    talk
}

#[tokio::test]
async fn a_fork_is_certified_only_where_that_is_enabled_and_costs_nothing() {
    let change = [("stats.py", &*stats::fixed_source()), stats::NEW_TEST];
    for (talk, wanted) in [(Conversation::start(Vec::new()).await, 0), (certifying("").await, 3)] {
        talk.repo.open_pull_from_fork("stranger", "mini-ork/issue-1", &change).await;
        talk.settle().await;

        assert_eq!(talk.checks().matches(": Success").count(), wanted, "{}", talk.checks());
        assert!(talk.deployment.model.requests().is_empty() && talk.comments(2).is_empty());
    }
}

#[tokio::test]
async fn a_change_of_ten_thousand_lines_is_reported_within_githubs_limits() {
    let talk = certifying("").await;
    let functions: Vec<_> =
        (0..2_000).map(|n| format!("def step_{n}(n):\n    n += 1\n    return n\n\n\n")).collect();
    let (fixed, steps) = (stats::fixed_source(), functions.concat());
    let change = [("stats.py", &*fixed), stats::NEW_TEST, ("steps.py", &steps)];
    let head = talk.repo.push("writer", "work", &change).await;
    talk.repo.open_pull("writer", "work", "Large", "").await;
    talk.settle().await;

    assert_eq!(talk.runs().await, ["published PROVEN"]);
    assert_eq!(talk.repo.check_runs(&head)[0].annotations.len(), 1_000);
    assert!(talk.checks().ends_with("verdict: Success"), "{}", talk.checks());
}

#[tokio::test]
async fn a_new_head_stops_the_old_ones_run_and_gets_its_own_verdict() {
    let talk = certifying("").await;
    let slow =
        talk.repo.push("reporter", "work", &[("stats.py", "import time\ntime.sleep(600)\n")]).await;
    talk.repo.open_pull("reporter", "work", "Slow", "").await;
    while talk.runs().await.is_empty() {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }

    talk.repo
        .push("helper[bot]", "work", &[("stats.py", &stats::fixed_source()), stats::NEW_TEST])
        .await;
    talk.settle().await;

    assert_eq!(talk.runs().await, ["rejected -", "published PROVEN"]);
    assert!(talk.repo.check_runs(&slow).is_empty() && talk.checks().ends_with("verdict: Success"));
}

#[tokio::test]
async fn a_writers_waiver_holds_for_the_commit_that_had_the_verdict() {
    let talk = certifying("").await;
    talk.repo.push("reporter", "work", &[("stats.py", &stats::fixed_source())]).await;
    talk.repo.open_pull("reporter", "work", "Untested", "").await;
    talk.settle().await;
    talk.repo.comment(2, "reporter", "/mini-ork waive trust me").await;

    assert_snapshot!(talk.say("/mini-ork approve").await, @"This pull request is not mine, so I only judge it. Here I take `verify`, `waive`, `accept-tests` and `status`.");
    assert_snapshot!(talk.say("/mini-ork waive too small to test").await, @"Waived `[sha]`.");
    talk.say("/mini-ork verify").await;
    let verdicts = talk.checks();
    assert_snapshot!(verdicts.lines().filter(|line| line.contains("verdict")).collect::<Vec<_>>().join("\n"), @"
    mini-ork / verdict: ActionRequired
    mini-ork / verdict: Neutral
    mini-ork / verdict: Neutral
    ");

    talk.repo.push("reporter", "work", &[("more.py", "x = 1\n")]).await;
    talk.settle().await;
    assert!(talk.checks().ends_with("verdict: ActionRequired"));
}

#[tokio::test]
async fn broken_settings_are_neither_silent_nor_green() {
    let talk = certifying("approvals: 0\n").await;
    talk.repo.open_pull_from_fork("stranger", "main", &[("README", "More.")]).await;
    talk.settle().await;

    let check = talk.repo.check_runs(&talk.pull().head_sha).pop().unwrap();
    assert_eq!(check.conclusion, Some(Conclusion::ActionRequired));
    assert_snapshot!(check.summary, @"
    ### UNVERIFIED

    Nothing was run.

    ```text
    .github/mini-ork.yml: line 4 column 1: invalid value: integer `0`, expected a nonzero usize
     --> .github/mini-ork.yml:4:1
      |
    2 |   test: python3 -m unittest discover -s tests
    3 | certify: {enabled: true}
    4 | approvals: 0
      | ^ invalid value: integer `0`, expected a nonzero usize
    ```
    ");
}
