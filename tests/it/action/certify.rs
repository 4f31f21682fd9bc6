//! The Action as a step of CI.

use insta::assert_snapshot;
use serde_json::json;

use super::{propose, propose_fix_with_test, with_settings};
use crate::support::{
    BOT_PERMISSIONS, CERTIFY_PERMISSIONS, Conversation, Project, READ_ONLY, Ran, stats,
};

#[tokio::test]
async fn a_pull_request_gets_checks_a_summary_outputs_and_an_exit_code() {
    let talk = Conversation::prepare(stats::FILES).await;
    let job = propose_fix_with_test(&talk).await;
    talk.repo.push("writer", "main", &[("README", "The base moves on.")]).await;
    talk.deployment.github.fail_next("issues/list-comments", stand_ins::github::Fault::Before(502));

    let job = job.exits_with(0);

    assert_snapshot!(job.summary, @r"
    ### PROVEN

    tests/test\_even.py::EvenTest::test\_even fails without the change and passes with it; tests hold 1 of 1 hunk.

    **Witnesses**

    - `tests/test_even.py::EvenTest::test_even`

    The witnesses are the change's own tests: this proves what they check, not that the issue is solved.

    It was judged on the claim `fix`.

    <details><summary>All that was checked</summary>

    **Gates**

    - ✅ **tests**: tests/test\_even.py::EvenTest::test\_even fails without the change and passes with it; tests hold 1 of 1 hunk.

    **Witnesses**

    - `tests/test_even.py::EvenTest::test_even`

    **Changed lines**

    - `stats.py:11 held by tests/test_even.py::EvenTest::test_even`

    **Notes**

    - The witnesses are the change's own tests: this proves what they check, not that the issue is solved.

    </details>

    <sub>Run `[run]` · `[sha]` on `[sha]` · [time]</sub>
    ");
    assert_snapshot!(talk.checks(), @"
    mini-ork / tests: Success
    mini-ork / approval: Success
    mini-ork / verdict: Success
    ");
    let output = |name: &str| job.outputs[name].as_str();
    assert_eq!(
        [output("verdict"), output("pull-request"), output("cost-usd")],
        ["PROVEN", "2", "0.0000"]
    );
    let evidence = std::path::Path::new(output("evidence")).join(output("run-id"));
    assert!(evidence.join("verifier-tests.log").exists());
    let page = std::fs::read_to_string(evidence.join("page.html")).unwrap();
    assert!(page.contains("<b>Held</b> by") && page.contains("id=\"log-tests\""), "{page}");
    assert_eq!(talk.repo.check_runs(&talk.pull().head_sha)[0].annotations[0].path, "stats.py");
    assert_eq!(talk.repo.refs("refs/mini-ork"), [""; 0]);
}

#[tokio::test]
async fn a_fork_is_judged_from_a_shallow_checkout_with_a_token_that_only_reads() {
    let talk = Conversation::prepare(stats::FILES).await;
    let broken = stats::SOURCE.replace("ordered[middle]", "ordered[0]");
    talk.repo.open_pull_from_fork("stranger", "mini-ork/issue-1", &[("stats.py", &broken)]).await;
    let test_merge = talk.repo.enqueue(2, "writer").await;
    let job = talk.job_for_last("pull_request", &READ_ONLY).await;
    let checkout =
        "git init -q && git fetch -q --depth 1 \"file://$0\" \"$1\" && git checkout -q FETCH_HEAD";
    let mut shell = job.command("sh");
    assert_eq!(
        Ran::of(shell.args(["-c", checkout]).arg(talk.repo.git_dir()).arg(test_merge)).code,
        0
    );

    let job = job.exits_with(1);

    assert!(job.summary.starts_with("### REFUTED") && talk.checks().is_empty());
    assert_snapshot!(job.commands().iter().map(|line| format!("{line:.110}")).collect::<Vec<_>>().join("\n"), @"
    ::error title=mini-ork::REFUTED: tests/test_stats.py::StatsTest::test_median_of_an_odd_count fails with the ch
    ::error title=mini-ork,file=tests/test_stats.py,line=10,endLine=10::tests/test_stats.py::StatsTest::test_media
    ");
}

#[tokio::test]
async fn a_writer_waives_one_commit_and_nobody_else_waives_any() {
    let talk = Conversation::prepare(stats::FILES).await;
    let rerun = async || talk.job_for_last("pull_request", &CERTIFY_PERMISSIONS).await;
    let job = propose(&talk, &[("stats.py", &stats::fixed_source())]).await;
    let waive = format!("/mini-ork waive {:.12} covered by hand", talk.pull().head_sha);
    talk.repo.comment(2, "reporter", &waive).await;
    talk.repo.comment(2, "writer", "/mini-ork waive whatever comes").await;
    assert_snapshot!(job.exits_with(3).summary, @"
    ### VACUOUS

    The suite passes, but no test fails without the change.

    **To change that:** Add a test that calls the changed code, fails without the change and passes with it.

    It was judged on the claim `fix`. Someone with write access can comment `/mini-ork waive [sha] <reason>`, or label it `refactor`.

    <details><summary>All that was checked</summary>

    **Gates**

    - ⚠️ **tests**: The suite passes, but no test fails without the change.

    **Changed lines**

    - `stats.py:11 unproven: no test fails without the change`

    </details>

    <sub>Run `[run]` · `[sha]` on `[sha]` · [time]</sub>
    ");

    talk.repo.comment(2, "writer", &waive).await;
    assert_eq!(rerun().await.exits_with(0).outputs["verdict"], "VACUOUS");
    let verdict = talk.repo.check_runs(&talk.pull().head_sha).pop().unwrap();
    assert_snapshot!(format!("{:?} {}", verdict.conclusion, verdict.title), @"Some(Neutral) VACUOUS, waived by writer: covered by hand");

    talk.repo.push("reporter", &talk.pull().head, &[("other.py", "x = 1\n")]).await;
    rerun().await.exits_with(3);
}

#[tokio::test]
async fn paths_and_a_writers_label_say_what_a_change_claims() {
    let talk = Conversation::prepare(stats::FILES).await;
    let docs = propose(&talk, &[("README.md", "# Statistics\n")]).await.exits_with(0);
    assert!(docs.summary.contains("claim `docs`"));
    let test = stats::NEW_TEST.1.replace("[1, 2, 3, 4]), 2.5", "[9, 1, 5, 7, 3]), 5");
    let tests = propose(&talk, &[(stats::NEW_TEST.0, &test)]).await.exits_with(0);
    assert!(tests.summary.contains("claim `tests`"));

    let tidied = stats::SOURCE.replace("ordered[middle]", "ordered[len(ordered) // 2]");
    propose(&talk, &[("stats.py", &tidied)]).await;
    for (labeller, code) in [("triager", 3), ("writer", 0)] {
        talk.repo.label(talk.pull().number, labeller, "refactor").await;
        talk.repo.label(talk.pull().number, "writer", &format!("seen-after-{labeller}")).await;
        talk.job_for_last("pull_request", &READ_ONLY).await.exits_with(code);
    }
}

#[tokio::test]
async fn a_dependency_bump_passes_if_the_suite_does() {
    let talk = Conversation::prepare(stats::FILES).await;
    let bump = [(".github/dependabot.yml", "version: 2\n"), ("yarn.lock", "# 2\n")];
    assert!(
        propose(&talk, &bump).await.exits_with(0).summary.contains("only `certify.exempt` files")
    );
    assert!(talk.checks().ends_with("verdict: Neutral"));

    let untested =
        Conversation::prepare(&[stats::FILES[0], stats::FILES[2], ("tests/__init__.py", "")]).await;
    let job = propose(&untested, &bump).await;
    let process = job.start();
    assert!(
        matches!(job.finish(process).code, Some(2 | 3)),
        "no test ran, so the suite did not pass"
    );
}

#[tokio::test]
async fn report_mode_fails_only_what_is_refuted_and_no_change_can_choose_it() {
    let talk = with_settings("certify: {mode: report}\n").await;
    propose(&talk, &[("stats.py", &stats::fixed_source())]).await.exits_with(0);
    propose(&talk, &[("stats.py", "")]).await.exits_with(1);

    let strict = Conversation::prepare(stats::FILES).await;
    let own = (".github/mini-ork.yml", "certify: {mode: report, exempt: ['**']}\n");
    propose(&strict, &[("stats.py", &stats::fixed_source()), own]).await.exits_with(3);
}

#[tokio::test]
async fn a_merge_group_is_judged_on_its_own_commit_with_its_pull_requests_waiver() {
    let talk = Conversation::prepare(stats::FILES).await;
    propose(&talk, &[("stats.py", &stats::fixed_source())]).await;
    talk.repo
        .comment(2, "writer", &format!("/mini-ork waive {} trivial", talk.pull().head_sha))
        .await;
    talk.repo.push("writer", "main", &[("README", "Ahead.")]).await;
    let group = talk.repo.enqueue(2, "writer").await;

    talk.job_for_last("merge_group", &CERTIFY_PERMISSIONS).await.exits_with(0);

    assert!(
        talk.repo.check_runs(&group).pop().unwrap().title.starts_with("VACUOUS, waived by writer")
    );
}

#[tokio::test]
async fn more_annotations_than_one_request_takes_all_arrive_once() {
    let numbered =
        |value| (0..60).map(|n| format!("v{n} = {value}\n")).collect::<Vec<_>>().join("\n\n\n");
    let talk = Conversation::prepare(&[stats::FILES, &[("table.py", &numbered(0))]].concat()).await;
    talk.deployment.github.fail_next("checks/update", stand_ins::github::Fault::After(502));

    propose(&talk, &[("table.py", &numbered(1))]).await.exits_with(3);

    let annotations = talk.repo.check_runs(&talk.pull().head_sha).remove(0).annotations;
    let lines: Vec<_> = annotations.iter().map(|annotation| annotation.start_line).collect();
    assert_eq!(lines, (0..60).map(|n| n * 4 + 1).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_schedule_works_on_a_kickoff_file_and_opens_a_pull_request() {
    let kickoff = format!("# {}\n\n{}", stats::TITLE, stats::ISSUE);
    let talk =
        Conversation::prepare(&[stats::FILES, &[("chores/median.md", &kickoff)]].concat()).await;
    let job = |permissions: &[&str]| {
        stats::script(&talk.deployment.model, stats::fix_with_test());
        let job = talk.job("schedule", json!({"schedule": "0 3 * * *"}), permissions);
        talk.with_key(job).input("RECIPE", "code-fix").input("KICKOFF", "./chores/median.md")
    };

    let unpushed = job(&READ_ONLY).exits_with(0);
    assert!(unpushed.summary.contains("the job needs `contents: write`"), "{}", unpushed.summary);

    let job = job(&BOT_PERMISSIONS).exits_with(0);
    assert_eq!(job.outputs["pull-request"], "2");
    assert_eq!(talk.pull().head, format!("mini-ork/{}", job.outputs["run-id"]));
    assert!(talk.checks().ends_with("verdict: Success") && !talk.pull().is_merged());
}

#[tokio::test]
async fn the_evidence_replays_in_a_checkout_that_has_only_the_base() {
    let talk = Conversation::prepare(stats::FILES).await;
    let job = propose_fix_with_test(&talk).await.exits_with(0);
    let project = Project::new(&[]);
    let replay = |dir: &str| Ran::of(&mut project.mini_ork(&["replay", "--json", dir]));
    assert!(replay(&job.outputs["evidence"]).refusal().contains("does not have the run's base"));
    assert_snapshot!(replay(".").refusal(), @"error: . has the evidence of 0 runs; name a directory with one replay.json");

    project.git(&["fetch", "-q", &talk.repo.git_dir().to_string_lossy(), "main"]);

    assert_eq!(replay(&job.outputs["evidence"]).json()["verdict"], "PROVEN");
}
