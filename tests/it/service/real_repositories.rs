//! Repositories as they really are: with rules, templates, an owner's defaults and new names.

use serde_json::json;
use stand_ins::deployment::Deployment;
use stand_ins::github::Role;
use stand_ins::model::Reply;

use crate::support::{BINARY, Conversation, Ran, isolated, stats};

#[tokio::test]
async fn where_signatures_are_required_github_signs_the_very_tree_that_was_verified() {
    let odd_files = Reply::tool(
        "shell",
        json!({"command": "chmod +x stats.py && ln -s test_stats.py tests/linked.txt"}),
    );
    let mut implementer = stats::fix_with_test();
    implementer.insert(2, odd_files);
    let talk = Conversation::start(implementer).await;
    talk.repo.require_signatures();
    talk.label().await;
    talk.repo.push("writer", "main", &[("README", "Moved.")]).await;

    talk.say("/mini-ork approve").await;

    assert_eq!(talk.runs().await, ["published PROVEN"], "{}", talk.status_comment());
    let mut git = isolated("git", &talk.repo.git_dir());
    let modes = Ran::of(git.current_dir(talk.repo.git_dir()).args([
        "ls-tree",
        "-r",
        "--format=%(objectmode) %(path)",
        "main",
    ]))
    .stdout;
    assert!(
        modes.contains("100755 stats.py") && modes.contains("120000 tests/linked.txt"),
        "{modes}"
    );
    assert_eq!(talk.repo.refs("refs/mini-ork"), [""; 0]);
}

#[tokio::test]
async fn a_merge_goes_through_the_queue_whose_commit_gets_the_required_checks() {
    let talk = Conversation::proven().await;
    talk.repo.require_merge_queue();
    talk.repo.require_checks(&["mini-ork / verdict", "mini-ork / approval"]);

    talk.say("/mini-ork approve").await;
    assert!(talk.status_comment().contains("It went to the merge queue"));
    let group = talk.repo.queued();
    talk.repo.advance_queue().await;
    talk.settle().await;

    assert_eq!(talk.repo.branch("main"), group);
    assert!(talk.status_comment().contains("**Merged**"));
}

#[tokio::test]
async fn githubs_api_is_reached_through_the_operators_proxy() {
    let mut talk = Conversation::prepare(stats::FILES).await;
    // The stand-in answers whatever host a request names, so it can be its own proxy.
    let mut api: url::Url = talk.deployment.github.api_url().parse().unwrap();
    let proxy = api.origin().ascii_serialization();
    api.set_host(Some("github.invalid")).unwrap();
    talk.deployment.env.insert("http_proxy".into(), proxy);
    talk.deployment.env.insert("GITHUB_API_URL".into(), api.into());
    talk.deployment.serve(&[]).await;

    assert!(talk.say("/mini-ork help").await.contains("/mini-ork approve"));
}

#[tokio::test]
async fn a_repository_that_is_renamed_while_the_run_is_at_work_still_gets_its_merge() {
    let pause = Reply::tool("shell", json!({"command": "sleep 1"}));
    let talk = Conversation::start([vec![pause], stats::fix_with_test()].concat()).await;
    talk.repo.label(talk.issue, "writer", "mini-ork").await;
    talk.deployment.until("it works", || talk.deployment.model.requests().pop()).await;

    talk.deployment.github.rename(&talk.repo, "statistics");
    talk.settle().await;
    talk.say("/mini-ork approve").await;

    assert_eq!(talk.runs().await, ["published PROVEN"], "{}", talk.deployment.log());
}

#[tokio::test]
async fn an_owners_defaults_fill_in_and_any_default_branch_and_template_are_kept() {
    let mut deployment = Deployment::new(BINARY).await;
    let defaults = "label: robot\nmerge_method: squash\ncommands: {test: no-such-runner}\n";
    deployment.github.create_repo("acme/.github", "main", &[(".github/mini-ork.yml", defaults)]);
    let template = ("docs/PULL_REQUEST_TEMPLATE.md", "- [ ] Changelog, as in fixes #1\n");
    let repo = deployment.github.create_repo(
        "acme/stats",
        "release/2.x",
        &[stats::FILES, &[template]].concat(),
    );
    repo.grant("writer", Role::Write);
    let issue = repo.open_issue("writer", stats::TITLE, stats::ISSUE).await;
    stats::script(&deployment.model, stats::fix_with_test());
    deployment.serve(&[]).await;
    let talk = Conversation { deployment, repo, issue };

    talk.repo.label(issue, "writer", "robot").await;
    talk.settle().await;
    talk.say("/mini-ork verify").await;
    talk.say("/mini-ork approve").await;

    assert!(
        talk.pull().body.ends_with("\n\n---\n\n- [ ] Changelog, as in fixes issue #1\n"),
        "{}",
        talk.pull().body
    );
    assert!(talk.pull().is_merged() && talk.repo.parents_of("release/2.x").len() == 1);
}

#[tokio::test]
async fn a_missing_permission_is_named_before_any_model_is_paid() {
    let talk = Conversation::start(Vec::new()).await;
    talk.deployment.github.withhold_permission("checks");
    talk.label().await;

    assert!(talk.status_comment().contains("The App lacks a permission (checks: write)"));
    assert_eq!(talk.runs().await, [""; 0]);
}

#[tokio::test]
async fn a_workflow_edit_that_github_refuses_is_said() {
    let talk = Conversation::start(stats::fix_with_test()).await;
    talk.repo.refuse_pushes("refusing to allow a GitHub App to create or update workflow `ci.yml`");
    talk.label().await;

    assert!(talk.status_comment().contains("does not let me change a workflow file"));
}

#[tokio::test]
async fn a_models_long_and_hostile_words_arrive_cut_and_inert() {
    let account = format!("@everyone fixes #9 </details> ```\n{}", "é".repeat(100_000));
    let scratch = Reply::tool("shell", json!({"command": "python3 -m compileall -q ."}));
    let [fix, test, _] = stats::fix_with_test().try_into().unwrap();
    let talk = Conversation::start(vec![fix, test, scratch, Reply::text(&account)]).await;
    talk.label().await;

    let body = talk.pull().body;
    assert!(body.len() < 10_000 && body.contains("````text\n@everyone"), "{body}");
    let mut git = isolated("git", &talk.repo.git_dir());
    let changed = Ran::of(git.current_dir(talk.repo.git_dir()).args([
        "diff",
        "--name-only",
        "main",
        "mini-ork/issue-1",
    ]));
    assert_eq!(changed.stdout, "stats.py\ntests/test_even.py\n");
}

#[tokio::test]
async fn the_tests_see_submodules_and_lfs_files_and_the_commit_keeps_their_pointers() {
    let mut talk = Conversation::prepare(stats::FILES).await;
    let library =
        talk.deployment.github.create_repo("acme/library", "main", &[("pair.txt", "1 2")]);
    library.make_public();
    let private = talk.deployment.github.create_repo("acme/private", "main", &[("key", "")]);
    let link = |repo: &stand_ins::github::Repo| {
        format!("Subproject commit {}", repo.branch("main").unwrap())
    };
    let modules = "[submodule \"a\"]\n\tpath = library\n\turl = ../library.git\n[submodule \"b\"]\n\turl = ../private.git\n\tpath = private\n\
        [submodule \"c\"]\n\tpath = gone\n\turl = ../library.git\n";
    let pointer = talk.repo.store_in_lfs(" 3 4");
    let files = [
        (".gitmodules", modules),
        ("library", &link(&library)),
        ("private", &link(&private)),
        ("gone", &link(&private)),
        (".gitattributes", "*.bin filter=lfs\n"),
        ("rest.bin", &pointer),
    ];
    talk.repo.push("writer", "main", &files).await;
    let values = "[int(word) for word in (open('library/pair.txt').read() + open('rest.bin').read()).split()]";
    let mut implementer = stats::fix_with_test();
    implementer[1] =
        stats::write(stats::NEW_TEST.0, &stats::NEW_TEST.1.replace("[1, 2, 3, 4]", values));
    implementer.insert(
        0,
        Reply::tool(
            "shell",
            json!({"command": "touch rest.bin library/new; echo 9 >library/pair.txt"}),
        ),
    );
    stats::script(&talk.deployment.model, implementer);
    talk.deployment.serve(&[]).await;

    talk.label().await;
    talk.say("/mini-ork approve").await;

    let status = talk.status_comment();
    assert_eq!(talk.runs().await, ["published PROVEN"], "{status}");
    assert!(
        status.contains("`private` is left empty")
            && status.contains("`gone` is left empty")
            && !status.contains("`library`"),
        "{status}"
    );
    assert!(talk.pull().body.contains("2 files changed"));
    assert_eq!(talk.repo.file("main", "rest.bin"), Some(pointer));
}
