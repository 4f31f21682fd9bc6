//! The main job on published packages, with a lane that replays their authors' own fix.
//!
//! Nothing is configured but the lane: mini-ork finds the commands, and installs the dependencies
//! through the sandbox's proxy.

use std::fs;

use serde_json::json;
use stand_ins::deployment::Deployment;
use stand_ins::github::Role;

use crate::support::{BINARY, Conversation, Project, Ran, isolated};

/// Copies what it is given over the worktree, and has nothing to say against itself.
const LANE: &str = r#"
case $MINI_ORK_NODE_TYPE in
planner) echo '{"objective": "Replay the fix.", "verifier_contract": {"checks": [{"id": "suite", "description": "It passes."}]}}' ;;
implementer) cp -R "$1/." . ;;
reviewer) echo '{"approved": true}' ;;
esac"#;

struct Package {
    /// Saves the release `$1` as an archive in the current directory.
    download: &'static str,
    versions: [&'static str; 2],
    issue: &'static str,
    source: &'static str,
    tests: &'static str,
}

const SQLPARSE: Package = Package {
    download: r#"python3 -m pip download -q --no-deps --no-binary sqlparse "sqlparse==$1""#,
    versions: ["0.5.1", "0.5.2"],
    issue: "Stripping comments drops SQL hints",
    source: "sqlparse",
    tests: "tests",
};

const MINIMIST: Package = Package {
    download: r#"npm pack --silent --ignore-scripts "minimist@$1""#,
    versions: ["1.2.5", "1.2.6"],
    issue: "A constructor in a key pollutes the prototype",
    source: "index.js",
    tests: "test",
};

/// Labels the package's issue, with a lane that brings `paths` up to the next release.
async fn replay(package: &Package, paths: &[&str]) -> (Conversation, Project) {
    let project = Project::new(&[]);
    let Package { download, versions: [old, new], .. } = package;
    let script = format!(
        "unpack() {{ mkdir -p \"$2\"; {download}; tar -xzf ./*gz -C \"$2\" --strip-components=1; rm ./*gz; }}
         unpack {old} project; unpack {new} new; mkdir fix; cd new; cp -R {} ../fix",
        paths.join(" "),
    );
    let unpacked = Ran::of(
        isolated("sh", &project.outside(""))
            .args(["-ec", &script])
            .current_dir(project.outside("")),
    );
    assert_eq!(unpacked.code, 0, "{}", unpacked.stderr);
    project.commit(&[]);

    let mut deployment = Deployment::new(BINARY).await;
    let command = json!(["sh", "-c", LANE, "lane", project.outside("fix")]);
    fs::create_dir_all(deployment.home().join("config")).expect("a directory");
    let agents = json!({"providers": {"replay": {"kind": "executable", "command": command}}});
    fs::write(deployment.home().join("config/agents.yaml"), agents.to_string()).expect("settings");
    deployment.serve(&[]).await;
    let repo = deployment.github.import_repo("upstream/package", &project.dir, "HEAD");
    repo.grant("writer", Role::Write);
    let issue = repo.open_issue("writer", package.issue, "").await;
    let talk = Conversation { deployment, repo, issue };
    talk.label().await;
    (talk, project)
}

async fn the_fix_is_merged_and_the_fix_without_its_test_is_not(package: &Package) {
    let (talk, _files) = replay(package, &[package.source, package.tests]).await;
    println!("{}", talk.status_comment());
    assert_eq!(talk.runs().await, ["waiting PROVEN"], "{}", talk.deployment.log());
    let verified = talk.pull().head_sha;
    talk.say("/mini-ork approve").await;
    assert_eq!(talk.repo.tree_of("main"), talk.repo.tree_of(&verified));

    let (talk, _files) = replay(package, &[package.source]).await;
    println!("{}", talk.status_comment());
    assert_eq!(talk.runs().await, ["escalated VACUOUS"], "{}", talk.deployment.log());
    assert!(talk.say("/mini-ork approve").await.starts_with("Nothing was approved"));
    assert!(talk.pull().draft && !talk.pull().is_merged());
}

#[tokio::test]
#[ignore = "needs the tools that `make test-all` installs"]
async fn sqlparse() {
    the_fix_is_merged_and_the_fix_without_its_test_is_not(&SQLPARSE).await;
}

#[tokio::test]
#[ignore = "needs the tools that `make test-all` installs"]
async fn minimist() {
    the_fix_is_merged_and_the_fix_without_its_test_is_not(&MINIMIST).await;
}
