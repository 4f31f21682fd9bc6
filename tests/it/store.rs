//! The store's promises about who may write, and in what order work is taken.

use std::time::Duration;

use mini_ork::config::{Environment, Home};
use mini_ork::event::{Event, Status};
use mini_ork::store::{
    Database, Entry, LeaseLost, NewRun, NewWebhook, Request, RunId, Setback, Store, Tries,
};

async fn open(dir: &std::path::Path) -> Store {
    let home = Home::locate(&Environment::default(), dir).expect("a home");
    Store::open(&Database::Sqlite(home.database()), &home).await.expect("a store")
}

async fn queue(store: &Store) -> RunId {
    let (id, base) = (RunId::generate(), "1".repeat(40).parse().expect("a commit id"));
    let request = Request::new("A title".to_owned(), None, base);
    store
        .queue_run(NewRun { id: &id, recipe: "code-fix", request: &request })
        .await
        .expect("a run");
    id
}

#[tokio::test]
async fn a_dead_holders_run_is_free_at_once_and_its_writes_are_refused() {
    let dir = tempfile::Builder::new().prefix("odd ?#% name").tempdir().unwrap();
    let first = open(dir.path()).await;
    let id = queue(&first).await;
    let stale = first.claim(&id).await.unwrap();
    assert!(open(dir.path()).await.claim(&id).await.is_err(), "a living holder keeps its run");

    // To everyone else, a holder whose lock is gone has died.
    for entry in std::fs::read_dir(dir.path().join(".mini-ork/holders")).unwrap() {
        let lock = entry.unwrap().path();
        std::fs::remove_file(&lock).and_then(|()| std::fs::write(&lock, "")).unwrap();
    }
    let second = open(dir.path()).await;
    let _current = second.claim(&id).await.unwrap();

    let event = Event::Activity { detail: String::new() };
    let write = [Entry::Event(&event), Entry::Status { status: Status::Published, note: None }];
    assert!(stale.write(&write).await.unwrap_err().is::<LeaseLost>());
    assert_eq!(
        (second.run(&id).await.unwrap().status, second.events(&id).await.unwrap()),
        (Status::Queued, Vec::new())
    );
}

#[tokio::test]
async fn a_wake_up_is_kept_while_a_run_is_held_and_does_not_cut_a_back_off_short() {
    let dir = tempfile::tempdir().unwrap();
    let store = open(dir.path()).await;
    let id = queue(&store).await;

    let lease = store.claim(&id).await.unwrap();
    store.wake(&id).await.unwrap();
    lease.release(None).await.unwrap();
    store.claim(&id).await.unwrap().release(None).await.unwrap();
    assert!(store.claim(&id).await.is_err(), "a run at rest is not due");

    store.wake(&id).await.unwrap();
    store
        .claim(&id)
        .await
        .unwrap()
        .back_off(Setback { delay: Duration::from_hours(1), tries: Tries::FIRST })
        .await
        .unwrap();
    store.wake(&id).await.unwrap();
    assert!(store.claim(&id).await.is_err());
}

#[tokio::test]
async fn a_repositorys_webhooks_come_singly_and_in_order_without_holding_up_another() {
    let dir = tempfile::tempdir().unwrap();
    let store = open(dir.path()).await;
    let webhook = |(id, repository_id): (&str, i64)| NewWebhook {
        id: id.to_owned(),
        repository_id,
        notice: String::new(),
    };
    store
        .accept_webhooks(&[("z", 2), ("a", 2), ("z", 2), ("other", 1)].map(webhook))
        .await
        .unwrap();

    let first = store.claim_webhook().await.unwrap().unwrap();
    let other = store.claim_webhook().await.unwrap().unwrap();
    assert_eq!((first.id.as_str(), other.id.as_str()), ("z", "other"));
    assert!(store.claim_webhook().await.unwrap().is_none());

    first.finish(None).await.unwrap();
    assert_eq!(store.claim_webhook().await.unwrap().unwrap().id, "a");
}
