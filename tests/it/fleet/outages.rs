//! The database is away, or is not ours to use.

use hmac::{KeyInit, Mac};

use super::{Machine, get};
use crate::support::{Conversation, Postgres, Ran, stats};

const FROM_THE_FUTURE: &str =
    "UPDATE _sqlx_migrations SET version = 9999 WHERE version = 8 RETURNING description";
const NEWER: &str = "error: the database was written by a newer mini-ork; upgrade this one";

/// The stand-in waits no longer than GitHub does, which a slow machine could miss.
async fn deliver_patiently(talk: &Conversation, url: &str, body: Vec<u8>) -> u16 {
    let secret = talk.deployment.github.webhook_secret();
    let signer = hmac::Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap();
    let signature = hex::encode(signer.chain_update(&body).finalize().into_bytes());
    let request = reqwest::Client::builder().no_proxy().build().unwrap().post(url).body(body);
    let request = request.header("x-hub-signature-256", format!("sha256={signature}"));
    request.header("x-github-event", "issues").send().await.unwrap().status().as_u16()
}

fn assert_every_command_refuses(talk: &Conversation) {
    let commands: [&[&str]; 4] =
        [&["serve", "--listen", "127.0.0.1:0"], &["worker"], &["gc"], &["backup", "copy"]];
    for command in commands {
        assert_eq!(Ran::of(&mut talk.deployment.command(command)).refusal(), NEWER);
    }
}

#[tokio::test]
async fn a_sqlite_file_from_a_newer_release_is_refused_untouched() {
    let talk = Conversation::prepare(&[]).await;
    Ran::of(&mut talk.deployment.command(&["runs"]));
    talk.query(FROM_THE_FUTURE).await;
    let file = || std::fs::read(talk.deployment.home().join("state.db")).unwrap();
    let before = file();

    assert_every_command_refuses(&talk);

    assert!(file() == before);
}

#[tokio::test]
#[ignore = "needs the tools that `make test-all` installs"]
async fn postgres_from_a_newer_release_is_refused_untouched() {
    const MIGRATIONS: &str = "SELECT CAST(version AS TEXT) FROM _sqlx_migrations ORDER BY version";
    let (postgres, mut talk) = (Postgres::start(), Conversation::prepare(&[]).await);
    talk.set("MINI_ORK_DB", &postgres.url);
    Ran::of(&mut talk.deployment.command(&["runs"]));
    talk.query(FROM_THE_FUTURE).await;
    let before = talk.query(MIGRATIONS).await;

    assert_every_command_refuses(&talk);

    assert_eq!(talk.query(MIGRATIONS).await, before);
}

#[tokio::test]
#[ignore = "needs the tools that `make test-all` installs"]
async fn with_the_database_down_a_webhook_gets_503_and_its_label_is_found_later() {
    let (mut postgres, mut talk) = (Postgres::start(), Conversation::prepare(stats::FILES).await);
    talk.set("MINI_ORK_DB", &postgres.url);
    stats::script(&talk.deployment.model, stats::fix_with_test());
    let url = talk.deployment.serve(&["--workers", "0"]).await;
    let question = talk.repo.open_issue("reporter", "How?", "").await;
    assert_eq!(talk.repo.comment(question, "writer", "/mini-ork help").await.status, Some(202));

    postgres.crash();
    let refusal = Ran::of(&mut talk.deployment.command(&["worker"])).refusal();
    assert!(refusal.contains("MINI_ORK_DB") && refusal.contains("Connection refused"), "{refusal}");
    talk.deployment.github.drop_webhooks(true);
    let (label, door) =
        (talk.repo.label(talk.issue, "writer", "mini-ork").await, talk.deployment.log());
    talk.deployment.github.drop_webhooks(false);
    let (label, ready, alive, metrics) = tokio::join!(
        deliver_patiently(&talk, &url, label.body),
        get(&door, "/readyz", None),
        get(&door, "/healthz", None),
        get(&door, "/metrics", None),
    );
    assert_eq!((label, ready.0, alive.0), (503, 503, 200));
    assert!(metrics.1.contains("mini_ork_database_up 0\n"), "{}", metrics.1);

    // With this, the door forgets the webhook that it was still trying to store.
    talk.deployment.kill();
    postgres.recover();
    talk.deployment.serve(&["--workers", "0"]).await;
    assert_eq!(talk.query("SELECT id FROM webhooks").await.len(), 1);
    let _worker = Machine::with_worker(&talk, &[]).await;

    talk.deployment.until("the pull request", || talk.repo.pulls().pop()).await;
    talk.settle().await;
    assert_eq!(
        (talk.runs().await, talk.comments(question).len()),
        (vec!["waiting PROVEN".to_owned()], 2)
    );
}
