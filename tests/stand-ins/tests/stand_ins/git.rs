use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::app::{App, git};

#[track_caller]
fn succeed(dir: &Path, args: &[&str]) -> String {
    let output = git(dir, args);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

fn clone(app: &App) -> TempDir {
    let dir = TempDir::new().expect("a temporary directory");
    succeed(dir.path(), &["clone", &app.clone_url(), "."]);
    dir
}

#[tokio::test]
async fn a_chunked_push_moves_the_pull_request() {
    let app = App::install().await;
    app.repo.push("ann", "fix", &[("a.txt", "two\n")]).await;
    let number = app.repo.open_pull("ann", "fix", "Fix", "").await;

    let clone = clone(&app);
    let mut noise = vec![0; 3_000_000];
    aws_lc_rs::rand::fill(&mut noise).unwrap();
    fs::write(clone.path().join("larger-than-one-chunk"), noise).unwrap();
    succeed(clone.path(), &["switch", "fix"]);
    succeed(clone.path(), &["add", "."]);
    succeed(clone.path(), &["commit", "-m", "Add noise"]);
    succeed(clone.path(), &["push"]);

    let head = succeed(clone.path(), &["rev-parse", "HEAD"]);
    assert_eq!(app.repo.pull(number).head_sha, head);
    let webhook = app.github.deliveries().await.pop().unwrap();
    assert_eq!(webhook.name(), "pull_request.synchronize");
    assert_eq!(webhook.payload()["sender"]["type"], "Bot");
    app.assert_no_violations();
}

#[tokio::test]
async fn a_fetch_long_enough_for_git_to_compress_is_served() {
    let app = App::install().await;
    for n in 0..30 {
        app.repo.push("ann", &format!("branch-{n}"), &[("a.txt", &n.to_string())]).await;
    }
    assert_eq!(succeed(clone(&app).path(), &["show", "origin/branch-29:a.txt"]), "29");
}

#[tokio::test]
async fn git_is_refused_by_a_hook_and_with_an_expired_token() {
    let app = App::install().await;
    let clone = clone(&app);
    let complaint = |args| String::from_utf8(git(clone.path(), args).stderr).unwrap();

    app.repo.refuse_pushes("commits must be signed");
    assert!(complaint(&["push", "origin", "HEAD:new"]).contains("commits must be signed"));
    assert_eq!(app.repo.branch("new"), None);

    app.github.expire_tokens();
    assert!(complaint(&["fetch"]).contains("Authentication failed"));
}

#[tokio::test]
async fn an_import_holds_nothing_later_than_its_revision() {
    let app = App::install().await;
    let first = app.repo.branch("main");
    let later = app.repo.push("ann", "main", &[("a.txt", "two\n")]).await;

    let imported = app.github.import_repo("acme/copy", app.repo.git_dir(), "main^");
    assert_eq!(imported.branch("main"), first);
    assert_eq!(imported.file("main", "a.txt").unwrap(), "one\n");
    assert!(!git(&imported.git_dir(), &["cat-file", "-e", &later]).status.success());
}
