//! The Action as the bot: each event is another job, on another runner.

use insta::assert_snapshot;
use serde_json::json;
use stand_ins::deployment::signal;
use stand_ins::github::{Fault, StatusState};
use stand_ins::model::Reply;

use crate::support::{
    BOT_PERMISSIONS, CERTIFY_PERMISSIONS, Conversation, Job, Ran, isolated, stats,
};

pub async fn labelled(implementer: Vec<Reply>) -> (Conversation, Job) {
    let talk = Conversation::prepare(stats::FILES).await;
    stats::script(&talk.deployment.model, implementer);
    let job = talk.bot_job(&talk.repo.label(talk.issue, "writer", "mini-ork").await);
    (talk, job)
}

pub async fn proven() -> Conversation {
    let (talk, job) = labelled(stats::fix_with_test()).await;
    job.exits_with(0);
    talk
}

pub async fn say(talk: &Conversation, text: &str) -> Job {
    talk.bot_job(&talk.repo.comment(talk.pull().number, "writer", text).await)
}

pub fn schedule(talk: &Conversation) -> Job {
    talk.with_key(talk.job("schedule", json!({}), &BOT_PERMISSIONS))
}

#[tokio::test]
async fn one_job_proposes_and_a_later_one_merges_without_asking_a_model() {
    let secret = format!("token = 'ghp_{}'\n", "a1".repeat(18));
    let refused = vec![stats::write("stats.py", &secret), stats::done()];
    let (talk, job) = labelled([refused, stats::fix_with_test()].concat()).await;

    let job = job.exits_with(0);

    assert_eq!([&job.outputs["verdict"], &job.outputs["pull-request"]], ["PROVEN", "2"]);
    assert!(job.outputs["cost-usd"].parse::<f64>().unwrap() > 0.0);
    assert_snapshot!(talk.status_comment(), @r"
    ### PROVEN

    tests/test\_even.py::EvenTest::test\_even fails without the change and passes with it; tests hold 1 of 1 hunk.

    **Witnesses**

    - `tests/test_even.py::EvenTest::test_even`

    #2 is ready. Comment `/mini-ork approve` to merge it, or `/mini-ork reject` to close it.

    GitHub starts your own workflows on that pull request only once someone approves them there, because I use the job's token. With an App's token in the `token` input they start by themselves.

    <sub>Run `[run]` · `[sha]` on `[sha]` · `code-fix` · 2 rounds · [cost] · [time]</sub>
    ");
    assert_eq!(talk.repo.refs("refs/mini-ork"), ["refs/mini-ork/issues/1", "refs/mini-ork/shared"]);
    let everything = "for commit in $(git rev-list refs/mini-ork/issues/1); do git ls-tree --name-only $commit |
        grep pack | while read -r pack; do git show $commit:$pack | git unpack-objects -q; done; done
        git cat-file --batch-all-objects --batch";
    let mut shell = isolated("sh", &talk.repo.git_dir());
    let stored = Ran::of(shell.args(["-ec", everything]).current_dir(talk.repo.git_dir())).stdout;
    assert!(
        stored.contains("task_runs")
            && !stored.contains("ghp_a1")
            && !stored.contains(stats::IMPLEMENTER)
    );

    let checks = talk.checks();
    talk.job_for_last("pull_request", &CERTIFY_PERMISSIONS).await.exits_with(0);
    assert_eq!(talk.checks(), checks, "the job that certifies leaves the bot's check runs alone");

    let (paid, verified) = (talk.deployment.model.requests().len(), talk.pull().head_sha);
    say(&talk, "/mini-ork approve").await.exits_with(0);

    assert_eq!(talk.repo.tree_of("main"), talk.repo.tree_of(&verified));
    assert_eq!(talk.deployment.model.requests().len(), paid);
    assert!(talk.status_comment().contains("**Merged** in #2"));
}

#[tokio::test]
async fn a_job_that_is_cancelled_or_killed_is_resumed_and_no_finished_node_runs_again() {
    let talk = Conversation::prepare(stats::FILES).await;
    let model = &talk.deployment.model;
    model.script(stats::REVIEWER, [Reply::stall(), Reply::stall()]);
    stats::script(model, stats::fix_with_test());
    let label = talk.repo.label(talk.issue, "writer", "mini-ork").await;
    let review = async |count| {
        let has_begun =
            || (stats::requests_of(model, stats::REVIEWER).len() == count).then_some(());
        talk.deployment.until("the review", has_begun).await;
    };

    let cancelled = talk.bot_job(&label);
    let process = cancelled.start();
    review(1).await;
    signal(&process, "INT");
    assert_eq!(cancelled.finish(process).code, Some(130));
    assert!(talk.status_comment().contains("was cancelled. Run it again"));

    let killed = schedule(&talk);
    let mut process = killed.start();
    review(2).await;
    process.kill().and_then(|()| process.wait()).unwrap();

    let again = schedule(&talk).set("GITHUB_RUN_ID", &killed.env["GITHUB_RUN_ID"]);
    again.set("GITHUB_RUN_ATTEMPT", "2").exits_with(0);

    assert!(talk.status_comment().starts_with("### PROVEN"));
    assert_eq!(talk.comments(talk.issue).len(), 1);
    assert_eq!(
        [stats::PLANNER, stats::IMPLEMENTER].map(|role| stats::requests_of(model, role).len()),
        [1, 3]
    );
}

#[tokio::test]
async fn jobs_that_run_at_once_or_are_dropped_lose_nothing_and_repeat_nothing() {
    let (talk, _dropped) = labelled(stats::fix_with_test()).await;
    let at_once = |jobs: Vec<Job>| {
        let processes: Vec<_> = jobs.iter().map(Job::start).collect();
        for (job, process) in jobs.into_iter().zip(processes) {
            let job = job.finish(process);
            assert_eq!(job.code, Some(0), "{}", job.log);
        }
    };
    let other = talk.repo.label(talk.issue, "triager", "bug").await;
    let help = talk.repo.comment(talk.issue, "writer", "/mini-ork help").await;
    talk.deployment.github.fail_next("git/push", Fault::After(502));
    at_once(vec![talk.bot_job(&other), talk.bot_job(&help)]);
    assert_eq!((talk.repo.pulls().len(), talk.comments(talk.issue).len()), (1, 3));

    let status = say(&talk, "/mini-ork status").await;
    let _dropped = talk.repo.review(2, "writer", "/mini-ork approve", &[]).await;
    let on_the_issue =
        talk.bot_job(&talk.repo.comment(talk.issue, "writer", "/mini-ork help").await);
    at_once(vec![status, on_the_issue]);

    assert!(talk.pull().is_merged());
    assert_eq!((talk.comments(2).len(), talk.comments(talk.issue).len()), (3, 5));
    assert_eq!(stats::requests_of(&talk.deployment.model, stats::PLANNER).len(), 1);
}

#[tokio::test]
async fn a_job_at_work_hears_a_command_whose_own_job_waits_behind_it() {
    let (talk, job) = labelled(vec![Reply::stall()]).await;
    let process = job.start();
    let model = &talk.deployment.model;
    talk.deployment
        .until("the agent works", || stats::requests_of(model, stats::IMPLEMENTER).pop())
        .await;

    talk.repo.comment(talk.issue, "writer", "/mini-ork reject").await;

    assert_eq!(job.finish(process).code, Some(0));
    assert!(talk.status_comment().contains("Rejected by writer"));
}

#[tokio::test]
async fn an_approved_run_is_merged_when_its_other_checks_complete() {
    let talk = proven().await;
    let head = talk.pull().head_sha;
    talk.repo.report_status(&head, "slow", StatusState::Pending).await;
    say(&talk, "/mini-ork approve").await.input("WAIT_FOR_CHECKS", "0").exits_with(0);
    assert!(talk.status_comment().contains("Waiting for `slow`"));

    talk.repo.report_status(&head, "slower", StatusState::Pending).await;
    let job = talk.bot_job(&talk.repo.report_status(&head, "slow", StatusState::Success).await);
    let process = job.start();
    talk.deployment
        .until("it waits", || talk.status_comment().contains("`slower`").then_some(()))
        .await;
    talk.repo.report_status(&head, "slower", StatusState::Success).await;

    assert_eq!(job.finish(process).code, Some(0));
    assert!(talk.pull().is_merged());
}

#[tokio::test]
async fn a_push_to_the_bots_branch_gets_its_own_verdict_and_a_moved_base_is_merged_in() {
    let talk = proven().await;
    talk.deployment.model.script(stats::REVIEWER, [stats::approval()]);
    let pushed = talk.repo.push("writer", &talk.pull().head, &[("README", "More.")]).await;
    let synchronize = talk.deployment.github.deliveries().await.pop().unwrap();

    talk.bot_job(&synchronize).exits_with(0);
    assert!(talk.checks().ends_with("verdict: Success"));

    let moved = talk.repo.push("writer", "main", &[("NEWS", "Moved.")]).await;
    say(&talk, "/mini-ork approve").await.exits_with(0);
    assert!(talk.pull().is_merged());
    assert_eq!(talk.repo.parents_of(&talk.pull().head_sha), [pushed, moved]);
}

#[tokio::test]
async fn where_actions_may_not_open_pull_requests_a_person_opens_it_from_a_link() {
    let (talk, job) = labelled(stats::fix_with_test()).await;
    talk.repo.forbid_pulls_by_actions();
    job.exits_with(0);

    let server = talk.deployment.github.server_url();
    assert_snapshot!(talk.status_comment().replace(&server, ""), @r"
    ### PROVEN

    tests/test\_even.py::EvenTest::test\_even fails without the change and passes with it; tests hold 1 of 1 hunk.

    **Witnesses**

    - `tests/test_even.py::EvenTest::test_even`

    The patch is on `mini-ork/issue-1`: [open its pull request](/acme/stats/compare/main...mini-ork/issue-1?expand=1). For me to open them, turn on **Allow GitHub Actions to create and approve pull requests** in [the repository's settings](/acme/stats/settings/actions).

    <sub>Run `[run]` · `[sha]` on `[sha]` · `code-fix` · 1 round · [cost] · [time]</sub>
    ");

    talk.repo.open_pull("writer", "mini-ork/issue-1", "From the link", "").await;
    say(&talk, "/mini-ork approve").await.exits_with(0);
    assert!(talk.pull().is_merged());
}

#[tokio::test]
async fn the_daily_cap_counts_what_other_jobs_have_spent() {
    let (talk, job) = labelled(stats::fix_with_test()).await;
    let spent = &job.exits_with(0).outputs["cost-usd"];
    let cap = format!("budget: {{daily_cap_usd: {}}}\n", spent.parse::<f64>().unwrap() / 2.0);
    talk.repo.push("writer", "main", &[("ci/agents.yaml", &cap)]).await;
    let paid = talk.deployment.model.requests().len();

    let second = talk.repo.open_issue("writer", "Another", "More.").await;
    talk.bot_job(&talk.repo.label(second, "writer", "mini-ork").await)
        .input("CONFIG", "ci")
        .exits_with(0);

    assert_eq!(talk.deployment.model.requests().len(), paid);
    assert!(talk.comments(second)[0].contains("daily"), "{}", talk.comments(second)[0]);
}
