//! What each release stored still opens. `make fixtures` adds this release's to the directory beside this file.

use std::path::{Path, PathBuf};

use crate::action::bot::{proven, say};
use crate::support::{Conversation, Ran, Workshop, gates, isolated, stats};

const HOME: &str = "home.tar.gz";
const REFS: &str = "refs.bundle";

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/releases")
}

fn stored(name: &str) -> Vec<PathBuf> {
    let releases = std::fs::read_dir(fixtures()).expect("the fixtures").flatten();
    let files = releases.map(|it| it.path()).filter(|it| it.is_dir()).map(|it| it.join(name));
    Some(files.collect::<Vec<_>>()).filter(|all| !all.is_empty()).expect("a release")
}

/// The script has `file` as `$0`.
fn shell(dir: &Path, script: &str, file: &Path) {
    let ran = Ran::of(isolated("sh", dir).current_dir(dir).args(["-ec", script]).arg(file));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
}

fn workshop() -> Workshop {
    let shop = Workshop::new(&crate::engine::simple(""));
    shop.file("task_class.yaml", "risk_class: high");
    shop.safety("{sandbox: none, human_gate: {timeout_hours: 0}}");
    shop
}

#[tokio::test]
#[ignore = "it writes to the repository"]
async fn write_fixtures() {
    let (shop, talk) = (workshop(), proven().await);
    assert_eq!(shop.run().0, 4);
    let dir = fixtures().join(env!("CARGO_PKG_VERSION"));
    std::fs::create_dir_all(&dir).unwrap();
    let pack = r#"tar czf "$0" --owner=0 --group=0 --exclude=hooks project home/state.db* home/runs home/INBOX"#;
    shell(&shop.project.outside(""), pack, &dir.join(HOME));
    shell(
        &talk.repo.git_dir(),
        r#"git bundle create -q "$0" --branches --glob=refs/mini-ork"#,
        &dir.join(REFS),
    );
}

#[test]
fn a_run_that_waited_in_an_earlier_release_is_approved_with_no_node_run_again() {
    for archive in stored(HOME) {
        let shop = workshop();
        shell(
            &shop.project.outside(""),
            r#"rm -rf project; tar xzf "$0" --no-same-owner"#,
            &archive,
        );
        assert!(gates(&shop.json(&["show", &shop.id()]).1).starts_with("waiting PROVEN"));
        assert!(shop.read("change.patch").contains("+done"));

        let approved = shop.cli(&["approve", &shop.id(), "--repo", "."]);

        assert_eq!((approved.code, shop.trace()), (0, Vec::new()), "{}", approved.stderr);
        assert_eq!(
            shop.project.git(&["show", &format!("mini-ork/{}:state.txt", shop.id())]),
            "done"
        );
    }
}

#[tokio::test]
async fn a_job_takes_up_the_state_that_an_earlier_release_left() {
    for bundle in stored(REFS) {
        let talk = Conversation::prepare(stats::FILES).await;
        shell(
            &talk.repo.git_dir(),
            r#"git fetch -q --update-head-ok "$0" '+refs/*:refs/*'"#,
            &bundle,
        );
        talk.repo.open_pull("writer", "mini-ork/issue-1", "The fix", "").await;

        say(&talk, "/mini-ork status").await.exits_with(0);

        let status = talk.comments(2).pop().unwrap();
        assert!(status.contains("PROVEN") && status.contains("test_even"), "{status}");
        assert_eq!(talk.deployment.model.requests(), []);
    }
}
