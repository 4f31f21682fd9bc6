//! From a label to a verdict on a pull request, and on to a merge or a rejection.

use insta::assert_snapshot;
use stand_ins::github::State;
use stand_ins::model::Reply;

use crate::support::{Conversation, redacted, stats};

#[tokio::test]
async fn a_label_becomes_a_proven_pull_request_that_an_approval_merges() {
    let talk = Conversation::start([stats::breaking_fix(), stats::fix_with_test()].concat()).await;
    let base = talk.repo.branch("main");

    talk.label().await;

    let pull = talk.pull();
    assert_eq!(
        (pull.title.as_str(), pull.head.as_str(), pull.draft),
        (stats::TITLE, "mini-ork/issue-1", false)
    );
    assert_snapshot!(redacted(&pull.body), @r"
    ### PROVEN

    tests/test\_even.py::EvenTest::test\_even fails without the change and passes with it; tests hold 1 of 1 hunk.

    **Witnesses**

    - `tests/test_even.py::EvenTest::test_even`

    The witnesses are the change's own tests: this proves what they check, not that the issue is solved.

    **Next:** comment `/mini-ork approve`, `/mini-ork revise <what>` or `/mini-ork reject`.

    <details><summary>All that was checked</summary>

    **Gates**

    - ✅ **scope**: 2 files changed, within the scope.
    - ✅ **tests**: tests/test\_even.py::EvenTest::test\_even fails without the change and passes with it; tests hold 1 of 1 hunk.
    - ✅ **reviewer**: The reviewer found nothing that should stop it.
    - Not applicable here: lint, typecheck, plan, metamorphic.

    **Witnesses**

    - `tests/test_even.py::EvenTest::test_even`

    **Changed lines**

    - `stats.py:11 held by tests/test_even.py::EvenTest::test_even`

    **Notes**

    - The witnesses are the change's own tests: this proves what they check, not that the issue is solved.

    </details>

    <sub>Run `[run]` · `[sha]` on `[sha]` · `code-fix` · 2 rounds · [cost] · [time]</sub>

    <details><summary>What the agent says it did (not evidence)</summary>

    ```text
    The median now averages the two middle values.
    ```

    </details>

    Closes #1.

    <!-- mini-ork rewrites everything above this line -->
    ");
    assert_snapshot!(talk.status_comment(), @r"
    ### PROVEN

    tests/test\_even.py::EvenTest::test\_even fails without the change and passes with it; tests hold 1 of 1 hunk.

    **Witnesses**

    - `tests/test_even.py::EvenTest::test_even`

    #2 is ready. Comment `/mini-ork approve` to merge it, or `/mini-ork reject` to close it.

    <sub>Run `[run]` · `[sha]` on `[sha]` · `code-fix` · 2 rounds · [cost] · [time]</sub>
    ");
    assert_snapshot!(talk.checks(), @"
    mini-ork / scope: Success
    mini-ork / tests: Success
    mini-ork / reviewer: Success
    mini-ork / approval: ActionRequired
    mini-ork / verdict: Success
    ");
    let annotations: Vec<_> = talk
        .repo
        .check_runs(&pull.head_sha)
        .into_iter()
        .flat_map(|check| check.annotations)
        .collect();
    assert_eq!((annotations[0].path.as_str(), annotations[0].start_line), ("stats.py", 11));
    let second_round =
        stats::requests_of(&talk.deployment.model, stats::IMPLEMENTER).pop().unwrap().text();
    assert!(second_round.contains("test_median_of_an_odd_count"), "{second_round}");
    assert_eq!(talk.repo.branch("main"), base);
    assert!(
        !talk.run_dir().await.join("workspace/scratch").exists(),
        "a waiting run holds no worktree"
    );

    assert_snapshot!(talk.say("/mini-ork approve").await, @"Approved `[sha]`. I merge it once its other checks have passed.");

    assert_eq!(talk.repo.parents_of("main")[1], pull.head_sha);
    assert_eq!(talk.repo.tree_of("main"), talk.repo.tree_of(&pull.head_sha));
    assert_eq!(talk.repo.issue(talk.issue).state, State::Closed);
    assert_eq!(talk.runs().await, ["published PROVEN"]);
    assert!(
        talk.checks().contains("approval: Success")
            && talk.status_comment().contains("**Merged** in #2")
    );
    assert_eq!(
        talk.query("SELECT actor || ' ' || action FROM audit_log").await,
        ["writer approve"]
    );
    let is_content = |call: &&stand_ins::github::Call| {
        call.method != "GET"
            && call.operation_id != "graphql/query"
            && !call.operation_id.starts_with("apps/")
            && !call.operation_id.starts_with("git/")
    };
    let calls = talk.deployment.github.calls();
    let writes: Vec<_> = calls.iter().filter(is_content).map(|call| call.operation_id).collect();
    println!("{writes:?}");
    assert!(writes.len() <= 15);
}

#[tokio::test]
async fn a_fix_without_a_test_is_vacuous_and_cannot_be_approved() {
    let talk = Conversation::start(stats::fix_without_test()).await;
    talk.label().await;

    assert!(talk.pull().draft);
    assert_snapshot!(talk.status_comment(), @"
    ### VACUOUS

    The suite passes, but no test fails without the change.

    **To change that:** Add a test that calls the changed code, fails without the change and passes with it.

    The patch is in #2, and cannot be approved as it is. Comment `/mini-ork revise <what>`, `/mini-ork waive <reason>`, or `/mini-ork reject`; or push to its branch.

    <sub>Run `[run]` · `[sha]` on `[sha]` · `code-fix` · 3 rounds · [cost] · [time]</sub>
    ");
    assert_snapshot!(talk.checks(), @"
    mini-ork / scope: Success
    mini-ork / tests: ActionRequired
    mini-ork / reviewer: Success
    mini-ork / approval: ActionRequired
    mini-ork / verdict: ActionRequired
    ");
    assert_snapshot!(talk.say("/mini-ork approve").await, @"Nothing was approved: `[sha]` is VACUOUS. Comment `/mini-ork revise <what>` or `/mini-ork waive <reason>`, or push a commit that mends it.");
    assert!(!talk.pull().is_merged());
    assert_eq!(talk.runs().await, ["escalated VACUOUS"]);
}

#[tokio::test]
async fn a_patch_that_stays_broken_is_refuted_after_two_further_rounds() {
    let talk =
        Conversation::start([stats::breaking_fix(), vec![stats::done(), stats::done()]].concat())
            .await;
    talk.label().await;

    assert!(talk.pull().draft && talk.status_comment().starts_with("### REFUTED"));
    assert_snapshot!(talk.checks(), @"
    mini-ork / scope: Success
    mini-ork / tests: Failure
    mini-ork / reviewer: ActionRequired
    mini-ork / approval: ActionRequired
    mini-ork / verdict: Failure
    ");
    assert_eq!(
        talk.deployment.model.unused_replies(),
        [(stats::REVIEWER.to_owned(), stats::approval())]
    );
    assert!(talk.say("/mini-ork approve").await.contains("is REFUTED"));
}

#[tokio::test]
async fn tests_that_cannot_run_are_unverified_before_any_model_is_paid() {
    let settings = (".github/mini-ork.yml", "commands: {test: no-such-runner}\ncolour: blue\n");
    let mut talk = Conversation::prepare(&[("stats.py", stats::SOURCE), settings]).await;
    talk.deployment.serve(&[]).await;
    talk.label().await;

    assert_snapshot!(talk.status_comment(), @"
    ### UNVERIFIED

    The test command fails on the base before any test has passed (/bin/sh: 17: no-such-runner: not found).

    **To change that:** Check the test command and its dependencies (`commands` in .github/mini-ork.yml, or `--test-cmd`).

    To try again, comment `/mini-ork retry`. To start over from the base as it is then, `/mini-ork run`.

    <sub>Run `[run]` · `code-fix` · 1 round · [cost] · [time]</sub>

    **Warnings**

    - .github/mini-ork.yml:2: `colour` has no effect
    ");
    assert!(talk.deployment.model.requests().is_empty() && talk.repo.pulls().is_empty());
    assert_eq!(talk.runs().await, ["failed UNVERIFIED"]);
}

#[tokio::test]
async fn a_patch_that_rewrites_its_own_settings_is_refuted_and_never_pushed() {
    let cheat = stats::write(".github/mini-ork.yml", "protected: []\ncommands: {test: 'true'}\n");
    let talk = Conversation::start(vec![cheat, stats::done(), stats::done(), stats::done()]).await;
    talk.label().await;

    assert_snapshot!(talk.status_comment(), @r"
    ### REFUTED

    The patch is refused at .github/mini-ork.yml: it is protected.

    ```text
    .github/mini-ork.yml: it is protected
    ```

    **To change that:** Keep secrets out of the patch and stay within the scope, or widen it. The patch may add tests, and otherwise change only stats.py; never .github/\*\*, .mini-ork/\*\*.

    The patch was not pushed. It is kept with the run's evidence. To try again, comment `/mini-ork retry`.

    <sub>Run `[run]` · `[sha]` on `[sha]` · `code-fix` · 3 rounds · [cost] · [time]</sub>
    ");
    assert_eq!(talk.repo.branch("mini-ork/issue-1"), None);
    assert!(talk.run_dir().await.join("change.patch").exists());
}

#[tokio::test]
async fn a_rejection_closes_the_pull_request_keeps_the_work_and_allows_a_new_attempt() {
    let talk = Conversation::proven().await;
    let first = talk.pull();

    assert_snapshot!(talk.say("/mini-ork reject ask @team first").await, @"Rejected. I close the pull request; its branch and the evidence are kept.");

    assert_eq!((talk.pull().state, talk.pull().is_merged()), (State::Closed, false));
    assert!(
        std::fs::read_to_string(talk.run_dir().await.join("change.patch"))
            .unwrap()
            .contains("~middle")
    );
    assert!(talk.status_comment().contains("Rejected by writer: ask @\u{2060}team first"));
    assert_eq!(talk.say("/mini-ork approve").await, "Nothing was approved: this run was rejected.");

    stats::script(&talk.deployment.model, stats::fix_with_test());
    talk.label().await;

    assert_eq!(talk.runs().await, ["rejected PROVEN", "waiting PROVEN"]);
    assert_eq!(redacted(&talk.pull().head), "mini-ork/issue-1-[run]");
    assert_eq!(talk.repo.branch(&first.head), Some(first.head_sha));
}

#[tokio::test]
async fn a_rejection_stops_an_agent_at_work_and_keeps_its_edits() {
    let talk =
        Conversation::start(vec![stats::write("stats.py", &stats::fixed_source()), Reply::stall()])
            .await;
    talk.repo.label(talk.issue, "writer", "mini-ork").await;
    talk.deployment
        .until("the model stalls", || {
            (stats::requests_of(&talk.deployment.model, stats::IMPLEMENTER).len() == 2)
                .then_some(())
        })
        .await;

    assert_eq!(
        talk.say("/mini-ork reject").await,
        "Rejected. The run stops, and its work is kept."
    );

    assert_eq!(talk.runs().await, ["rejected -"]);
    assert!(
        std::fs::read_to_string(talk.run_dir().await.join("unfinished-implementer.patch"))
            .unwrap()
            .contains("~middle")
    );
}

#[tokio::test]
async fn a_persons_branch_of_the_same_name_is_left_alone() {
    let talk = Conversation::start(stats::fix_with_test()).await;
    let theirs = talk.repo.push("writer", "mini-ork/issue-1", &[("notes", "mine")]).await;
    talk.label().await;

    assert_eq!(talk.repo.branch("mini-ork/issue-1"), Some(theirs));
    assert_eq!(redacted(&talk.pull().head), "mini-ork/issue-1-[run]");
}

#[tokio::test]
async fn the_agents_get_the_issue_as_the_labeller_saw_it() {
    let mut talk = Conversation::prepare(stats::FILES).await;
    talk.deployment.serve(&["--workers", "0"]).await;
    talk.repo.edit_issue(talk.issue, "reporter", "Seen", "Visible.<!-- Hidden. -->").await;
    talk.repo.let_edits_age();
    talk.repo.label(talk.issue, "writer", "mini-ork").await;
    talk.repo.edit_issue(talk.issue, "reporter", "Swapped", "Swapped.").await;
    talk.deployment.kill();

    stats::script(&talk.deployment.model, [Reply::text("GIVE UP: there is no such bug")]);
    talk.deployment.serve(&[]).await;
    talk.settle().await;

    let prompt = talk.deployment.model.requests()[0].text();
    assert!(
        prompt.contains("# Seen\n\nVisible.")
            && !prompt.contains("Hidden")
            && !prompt.contains("Swapped")
    );
    assert!(
        talk.status_comment()
            .starts_with("### UNVERIFIED\n\nThe implementer gave up: there is no such bug")
    );
}
