//! The real `action.yml`, and the workflow of `mini-ork init`, under `act` and the linters.

use std::fs;
use std::path::Path;

use stand_ins::github::Delivery;

use crate::support::{
    BINARY, BOT_PERMISSIONS, Conversation, Project, READ_ONLY, Ran, isolated, stats, tool,
};

const ACTION: &str = "acme/mini-ork@0123456789012345678901234567890123456789";
/// GitHub's own uploader needs GitHub. This one keeps what it is given in the user's home.
const UPLOADER: &str = r#"
inputs: {name: {}, path: {}, include-hidden-files: {}}
runs:
  using: composite
  steps: [{shell: sh, run: 'cp -R "$FROM" "$HOME/$NAME"', env: {FROM: "${{ inputs.path }}", NAME: "${{ inputs.name }}"}}]
"#;

fn own_file(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).expect("our own file")
}

/// A user's checkout after `mini-ork init`, beside a release of the Action that pins this build.
fn initialised(talk: &Conversation) -> Project {
    let project = Project::new(&[]);
    project.git(&["pull", "-q", "--rebase", &talk.repo.git_dir().to_string_lossy(), "main"]);
    assert_eq!(Ran::of(&mut project.mini_ork(&["init", "--action", ACTION])).code, 0);
    for path in ["action.yml", "src/action/find-binary.sh"] {
        project.write_outside(&format!("action/{path}"), &own_file(path));
    }
    let checksum = Ran::of(isolated("sha256sum", &project.dir).arg(BINARY)).stdout;
    let pin = format!("{} {checksum:.64} file://{BINARY}\n", std::env::consts::ARCH);
    project.write_outside("action/src/action/release.txt", &pin);
    project.write_outside("uploader/action.yml", UPLOADER);
    project
}

fn act(talk: &Conversation, project: &Project, event: &Delivery, permissions: &[&str]) -> Ran {
    let file = project.write_outside("event.json", &event.payload().to_string());
    let action = own_file("action.yml");
    let uploader =
        action.split_whitespace().find(|word| word.starts_with("actions/upload-artifact@"));
    let (env, github) = (&talk.deployment.env, &talk.deployment.github);
    let mut act = isolated(&tool("actions/bin/act").to_string_lossy(), &project.outside(""));
    act.current_dir(&project.dir)
        .env("ACT_DISABLE_VERSION_CHECK", "1")
        .arg(&event.event)
        .arg("-e")
        .arg(file);
    act.args("-P ubuntu-24.04=-self-hosted --action-offline-mode --no-cache-server --container-daemon-socket - --artifact-server-addr 127.0.0.1 --cache-server-addr 127.0.0.1".split(' '));
    for (name, dir) in [(ACTION, "action"), (uploader.expect("an upload step"), "uploader")] {
        act.arg(format!("--local-repository={name}={}", project.outside(dir).display()));
    }
    for name in ["GITHUB_API_URL", "GITHUB_SERVER_URL", "GITHUB_GRAPHQL_URL", "ANTHROPIC_BASE_URL"]
    {
        act.arg(format!("--env={name}={}", env[name]));
    }
    act.arg(format!("--secret=GITHUB_TOKEN={}", github.job_token(&talk.repo, permissions)));
    Ran::of(act.arg(format!("--secret=ANTHROPIC_API_KEY={}", env["ANTHROPIC_API_KEY"])))
}

#[tokio::test]
#[ignore = "needs the tools that `make test-all` installs"]
async fn as_a_step_it_fails_a_broken_fork_and_uploads_evidence_that_replays() {
    let talk = Conversation::prepare(stats::FILES).await;
    let project = initialised(&talk);
    talk.repo.open_pull_from_fork("stranger", "main", &[("stats.py", "")]).await;
    let opened = talk.deployment.github.deliveries().await.pop().unwrap();

    let ran = act(&talk, &project, &opened, &READ_ONLY);

    assert!(
        ran.code == 1 && ran.stdout.contains("verdict=REFUTED"),
        "{}{}",
        ran.stdout,
        ran.stderr
    );
    let uploads = fs::read_dir(project.outside("")).unwrap().flatten().map(|entry| entry.path());
    let artifact = uploads.into_iter().find(|path| path.to_string_lossy().contains("/mini-ork-2"));
    let replayed = Ran::of(project.mini_ork(&["replay", "--json"]).arg(artifact.unwrap()));
    assert_eq!(replayed.json()["verdict"], "REFUTED");
}

#[tokio::test]
#[ignore = "needs the tools that `make test-all` installs"]
async fn as_the_bot_it_takes_a_label_to_a_merge_in_two_jobs() {
    let talk = Conversation::prepare(stats::FILES).await;
    let project = initialised(&talk);
    stats::script(&talk.deployment.model, stats::fix_with_test());
    talk.repo.edit_issue(talk.issue, "writer", "$(exit 9) `exit 9` \"; exit 9", stats::ISSUE).await;

    let label = talk.repo.label(talk.issue, "writer", "mini-ork").await;
    let ran = act(&talk, &project, &label, &BOT_PERMISSIONS);
    assert!(ran.code == 0 && ran.stdout.contains("pull-request=2"), "{}{}", ran.stdout, ran.stderr);

    let approval = talk.repo.comment(2, "writer", "/mini-ork approve").await;
    let ran = act(&talk, &project, &approval, &BOT_PERMISSIONS);
    assert!(ran.code == 0 && talk.pull().is_merged(), "{}{}", ran.stdout, ran.stderr);
}

#[test]
#[ignore = "needs the tools that `make test-all` installs"]
fn actionlint_and_zizmor_pass_our_workflows_and_the_one_that_users_get() {
    let ours = [
        "action.yml",
        ".github/workflows/ci.yml",
        ".github/workflows/certify.yml",
        ".github/workflows/release.yml",
    ];
    let project = Project::new(&[]);
    for path in ours {
        project.write(&[(path, &own_file(path))]);
    }
    assert_eq!(Ran::of(&mut project.mini_ork(&["init", "--action", ACTION])).code, 0);

    for (linter, args) in
        [("actionlint", &[][..]), ("zizmor", &["--offline", "--strict-collection", "."])]
    {
        let mut command = isolated(
            &tool(&format!("actions/bin/{linter}")).to_string_lossy(),
            &project.outside(""),
        );
        let ran = Ran::of(command.current_dir(&project.dir).args(args));
        assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
    }
}
