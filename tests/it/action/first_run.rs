//! `mini-ork init`, getting a binary and a sandbox, and everything that can be missing.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use insta::assert_snapshot;
use serde_json::json;

use super::propose_fix_with_test;
use crate::support::{BOT_PERMISSIONS, Conversation, Project, Ran, isolated, stats};

fn write_program(file: &Path, script: &str) {
    fs::create_dir_all(file.parent().expect("a file has a parent")).expect("a directory");
    fs::write(file, format!("#!/bin/sh\n{script}\n")).expect("a written file");
    fs::set_permissions(file, fs::Permissions::from_mode(0o755)).expect("a mode");
}

#[test]
fn init_writes_both_files_and_overwrites_neither() {
    let project = Project::new(&[(".github/mini-ork.yaml", "label: mine\n")]);
    let init = |action| Ran::of(&mut project.mini_ork(&["init", "--action", action]));

    assert_snapshot!(init("no ref").refusal(), @"error: --action no ref: write it as in a `uses:` line, OWNER/NAME@REF");
    assert_snapshot!(init("acme/mini-ork@v1").stdout, @"
    Kept .github/mini-ork.yaml, which exists already.
    Wrote .github/workflows/mini-ork.yml.

    Once that is on your default branch, every pull request gets a verdict. For work on issues too:
      1. Add the secret ANTHROPIC_API_KEY (Settings, Secrets and variables, Actions).
      2. Allow GitHub Actions to create pull requests (Settings, Actions, General).
      3. Create the label `mini-ork`, and put it on an issue.
    ");
    assert_snapshot!(init("acme/mini-ork@v2").stdout, @"
    Kept .github/mini-ork.yaml, which exists already.
    Kept .github/workflows/mini-ork.yml, which exists already.
    ");

    let workflow = fs::read_to_string(project.dir.join(".github/workflows/mini-ork.yml")).unwrap();
    assert_eq!(workflow.matches("uses: acme/mini-ork@v1\n").count(), 2);
    assert_eq!(project.git(&["status", "--porcelain"]), "?? .github/workflows/");

    let fresh = Project::new(&[]);
    let ran = Ran::of(&mut fresh.mini_ork(&["init"]));
    assert!(
        ran.stdout.starts_with("Wrote .github/mini-ork.yml.")
            && ran.stderr.contains("replace that")
    );
}

#[tokio::test]
async fn an_event_that_is_not_for_us_ends_at_once_and_says_why() {
    let talk = Conversation::prepare(stats::FILES).await;
    let jobs = [
        talk.job("push", json!({"ref": "refs/heads/main"}), &[]),
        talk.job_for_last("issues", &[]).await,
        talk.bot_job(&talk.repo.label(talk.issue, "writer", "bug").await),
        talk.bot_job(&talk.repo.comment(talk.issue, "writer", "Thanks!").await),
        talk.bot_job(&talk.repo.comment(talk.issue, "stranger", "/mini-ork help").await),
        talk.bot_job(&talk.repo.label(talk.issue, "reporter", "mini-ork").await),
        talk.job("schedule", json!({}), &BOT_PERMISSIONS),
    ];
    // With no sandbox to be had, so none of them can have set one up.
    let summaries = jobs.map(|job| job.set("PATH", "/nowhere").exits_with(0).summary);

    assert_snapshot!(summaries.join("\n"), @"
    mini-ork has nothing to do. The event is `push`, which mini-ork has no use for.
    mini-ork has nothing to do. The event is `issues opened`, which mini-ork has no use for.
    mini-ork has nothing to do. No label or command of a writer waits for an answer here.
    mini-ork has nothing to do. No label or command of a writer waits for an answer here.
    mini-ork has nothing to do. No label or command of a writer waits for an answer here.
    mini-ork has nothing to do. No label or command of a writer waits for an answer here.
    mini-ork has nothing to do. No open issue has anything left undone.
    ");
    assert!(talk.repo.refs("refs/mini-ork").is_empty() && talk.comments(talk.issue).len() == 2);
}

#[tokio::test]
async fn what_is_missing_is_named_with_the_lines_to_add_before_any_model_is_paid() {
    let talk = Conversation::prepare(stats::FILES).await;
    let label = talk.repo.label(talk.issue, "writer", "mini-ork").await;
    let without = |missing: &[&str]| {
        let mut permissions = BOT_PERMISSIONS.to_vec();
        permissions.retain(|permission| !missing.contains(permission));
        permissions.extend(["contents: read", "pull-requests: read"]);
        talk.with_key(talk.job("issues", label.payload(), &permissions))
    };
    let jobs = [
        without(&["contents: write"]),
        without(&["issues: write"]),
        without(&["pull-requests: write", "checks: write", "statuses: read"]),
        talk.bot_job(&label).set("ANTHROPIC_API_KEY", ""),
        talk.bot_job(&label).input("TOKEN", ""),
        talk.bot_job(&label).input("TOKEN", "lapsed"),
        talk.bot_job(&label).input("RECIPE", "code-fix"),
        talk.bot_job(&label).input("KICKOFF", "none.md"),
        talk.bot_job(&label).input("CONFIG", "ci"),
        talk.bot_job(&label).input("ROLE", "judge"),
        talk.bot_job(&label).input("WAIT_FOR_CHECKS", "long"),
        talk.job("issues", json!({"action": "closed"}), &[]),
    ];

    assert_snapshot!(jobs.map(|job| job.exits_with(64).error()).join("\n---\n"), @"
    pushing `refs/mini-ork/issues/1`: unexpected http status code: 403; class=Http (34)

    The job's token is not allowed that. To certify, a job needs `contents: read`. The bot's job needs:

    permissions:
      contents: write
      issues: write
      pull-requests: write
      checks: write
      statuses: read
    ---
    The job's token lacks a permission. Add to the job:

    permissions:
      issues: write
    ---
    The job's token lacks a permission. Add to the job:

    permissions:
      pull-requests: write
      checks: write
      statuses: read
    ---
    no model is configured; set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, or write agents.yaml

    Add the secret ANTHROPIC_API_KEY to the repository, and this to the step:

    env:
      ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
    ---
    the input `token` is empty, as it is when it names a secret that the job does not have. Leave it out, or write:

    with:
      token: ${{ secrets.YOURS || github.token }}
    ---
    GitHub does not accept the input `token`, which has expired or is another server's. Renew it, or leave it out
    ---
    the input `recipe` needs a kickoff to work on. Add to the step:

    with:
      recipe: code-fix
      kickoff: path/to/kickoff.md
    ---
    the input `kickoff`: the base branch has no file `none.md`
    ---
    the input `config`: the base branch has no agents.yaml and no safety.yaml in `ci`; name the directory that holds them. Files that a step writes go under $RUNNER_TEMP
    ---
    the input `role` is `judge`; write certify, bot, improve or auto
    ---
    the input `wait-for-checks`: `long` is not a length of time, such as 90s or 20m
    ---
    the `issues` event in [tmp]/temp/event.json is malformed: missing field `issue`
    ");
    assert_eq!(talk.deployment.model.requests(), []);
    assert!(talk.status_comment().contains("checks: write"));

    stats::script(&talk.deployment.model, stats::fix_with_test());
    assert_eq!(talk.bot_job(&label).exits_with(0).outputs["verdict"], "PROVEN");
}

/// The runner's `sudo` is a script here, so nothing on this machine is changed.
#[tokio::test]
async fn bubblewrap_is_made_to_work_only_on_a_runner_that_github_hosts() {
    let talk = Conversation::prepare(stats::FILES).await;
    propose_fix_with_test(&talk).await;
    for (kind, code) in [("self-hosted", 64), ("github-hosted", 0)] {
        let job = talk.job_for_last("pull_request", &crate::support::READ_ONLY).await;
        let (tools, allowed) = (job.path("tools"), job.path("allowed").display().to_string());
        let path = stand_ins::deployment::SEARCH_PATH.as_str();
        let restricted = format!(
            "[ -f {allowed} ] && PATH='{path}' exec bwrap \"$@\"; echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
        );
        write_program(&tools.join("bwrap"), &restricted);
        write_program(
            &tools.join("sudo"),
            &format!("[ \"$2\" = apparmor_parser ] && cat >{allowed}"),
        );

        let job =
            job.set("PATH", format!("{}:{path}", tools.display())).set("RUNNER_ENVIRONMENT", kind);
        let job = job.exits_with(code);

        let profile = fs::read_to_string(job.job.path("allowed")).unwrap_or_default();
        assert_eq!(profile.contains("tools/bwrap flags=(unconfined) { userns, }"), code == 0);
    }
}

#[test]
fn the_binary_is_the_pinned_release_or_is_built_and_is_never_another() {
    let own = |path| fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
    let scripts = ["src/action/find-binary.sh", ".ci/release"].map(|path| (path, own(path)));
    let mut files: Vec<_> = scripts.iter().map(|(path, text)| (*path, text.as_str())).collect();
    files.push(("Cargo.toml", "version = \"1.2.3\"\n"));
    let project = Project::new(&files);
    let asset = format!("mini-ork-linux-{}", std::env::consts::ARCH);
    project.write(&[(&format!("target/dist/{asset}"), "the release")]);
    write_program(&project.outside("tools/cargo"), "echo \"cargo $*\"");
    let shell = |args: &[&str], binary: &str| {
        let temp = tempfile::tempdir().unwrap();
        let mut shell = isolated("sh", &project.dir);
        shell
            .current_dir(&project.dir)
            .args(args)
            .env("RUNNER_TEMP", temp.path())
            .env("MINI_ORK_INPUT_BINARY", binary);
        shell.env("PATH", format!("{}:/usr/bin:/bin", project.outside("tools").display()));
        shell.env("GITHUB_SERVER_URL", format!("file://{}", project.outside("").display()));
        let ran = Ran::of(shell.env("GITHUB_REPOSITORY", "acme/ork"));
        let found = fs::read_to_string(ran.stdout.trim_end()).ok();
        (ran, found)
    };
    let find = |binary| shell(&["src/action/find-binary.sh"], binary);
    let is_built =
        |ran: Ran| ran.stderr.contains("cargo build --release --locked") && ran.code == 0;
    assert!(is_built(find("").0), "a ref with no pins");

    project.write(&[("src/action/release.txt", &shell(&[".ci/release", "pins"], "").0.stdout)]);
    assert!(is_built(find("").0), "a release that is gone");

    let published = format!("acme/ork/releases/download/v1.2.3/{asset}");
    project.write_outside(&published, "the release");
    assert_eq!(find("").1.as_deref(), Some("the release"));

    project.write_outside(&published, "something else");
    assert_snapshot!(find("").0.refusal(), @"::error title=mini-ork::The release binary does not have the checksum that this Action pins, so it was not run.");
    assert_snapshot!(find("./missing").0.refusal(), @"::error title=mini-ork::The `binary` input names no executable file. Mend it, or leave it out to have one fetched.");
    assert!(find("cargo").0.stdout.ends_with("tools/cargo\n"));
}
