//! The store's promises about who may write, and in what order work is taken. Each is tested on
//! SQLite and on a real PostgreSQL.

use std::fs;
use std::num::NonZeroU32;
use std::time::Duration;

use futures_util::future::join_all;
use mini_ork::config::{Environment, Home};
use mini_ork::event::{Event, Status};
use mini_ork::store::{
    Checkpoint, Ending, Entry, IssueRun, Lease, LeaseLost, NewRun, NewWebhook, NodeKey, Point,
    Request, RunDir, RunId, Setback, Store, Tries, Urgency, is_outage,
};

use crate::support::{Postgres, query};

macro_rules! on_both_databases {
    ($($test:ident,)*) => {
        mod sqlite {$(
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn $test() {
                super::$test(super::Storage::new(None)).await;
            }
        )*}
        mod postgres {$(
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = "needs the tools that `make test-all` installs"]
            async fn $test() {
                super::$test(super::Storage::new(Some(super::Postgres::start()))).await;
            }
        )*}
    };
}

on_both_databases! {
    a_dead_holders_run_is_free_at_once_and_its_writes_are_refused,
    a_wake_up_is_kept_while_a_run_is_held_and_does_not_cut_a_back_off_short,
    a_repositorys_webhooks_come_singly_and_in_order_without_holding_up_another,
    repositories_take_turns_and_an_interrupted_run_is_first_in_its_line,
    workers_that_race_neither_share_a_run_nor_pass_a_cap,
    tries_are_counted_anew_once_a_node_has_finished,
    a_deposed_holder_is_stopped_and_cannot_change_the_evidence,
    without_the_object_store_no_node_finishes_but_the_run_can_fail,
    only_a_resting_run_loses_its_copy_and_gets_it_back,
}

/// What several machines share.
struct Storage {
    dir: tempfile::TempDir,
    database: String,
    _postgres: Option<Postgres>,
}

impl Storage {
    fn new(postgres: Option<Postgres>) -> Self {
        let dir = tempfile::tempdir().expect("a directory");
        let file = || dir.path().join("state.db").display().to_string();
        let database = postgres.as_ref().map_or_else(file, |postgres| postgres.url.clone());
        Self { dir, database, _postgres: postgres }
    }

    fn home(&self, machine: &str) -> Home {
        Home::at(&self.dir.path().join(machine)).expect("a home")
    }

    async fn open(&self, machine: &str) -> Store {
        let env = Environment::from_iter([
            ("MINI_ORK_DB", self.database.clone()),
            ("MINI_ORK_EVIDENCE_URL", format!("file://{}/evidence", self.dir.path().display())),
        ]);
        Store::configured(&env, &self.home(machine)).await.expect("a store")
    }

    async fn expire(&self, lease: &Lease) {
        let id = lease.run_id();
        let expire = format!(
            "UPDATE task_runs SET holder = 'silent', due_at = 0 WHERE id = '{id}' RETURNING id"
        );
        query(&self.database, &expire).await;
    }
}

/// Queues a run for an issue of the repository `repository_id`, later than all before it.
async fn queue(store: &Store, id: &str, repository_id: i64) -> RunId {
    tokio::time::sleep(Duration::from_millis(2)).await;
    let (id, base) = (id.parse().expect("a run id"), "1".repeat(40).parse().expect("a commit id"));
    let request = Request::new("A title".to_owned(), None, base);
    let issue = IssueRun {
        run: RunId::clone(&id),
        webhook_id: id.to_string(),
        repository_id,
        repository: String::new(),
        issue: 1,
        base_branch: "main".to_owned(),
        pull: None,
        candidate: None,
    };
    let run = NewRun { id: &id, recipe: "code-fix", request: &request };
    store.queue_issue_run(run, &issue).await.expect("a run");
    id
}

fn finished(node: &str) -> Checkpoint {
    let key = NodeKey { node: node.to_owned(), round: 1, input_hash: String::new() };
    Checkpoint {
        id: 1,
        point: Point::Node(key),
        ending: Ending::Succeeded,
        output: "{}".to_owned(),
    }
}

#[tokio::test]
async fn a_run_home_may_have_any_name() {
    let dir = tempfile::Builder::new().prefix("odd ?#% name").tempdir().unwrap();
    let home = Home::at(dir.path()).unwrap();
    queue(&Store::configured(&Environment::default(), &home).await.unwrap(), "a", 1).await;
    assert!(home.database().exists());
}

async fn a_dead_holders_run_is_free_at_once_and_its_writes_are_refused(storage: Storage) {
    let first = storage.open("here").await;
    let id = queue(&first, "a", 1).await;
    let stale = first.claim(&id).await.unwrap();
    assert!(storage.open("here").await.claim(&id).await.is_err(), "a living holder keeps its run");

    // To everyone else, a holder whose lock is gone has died.
    for entry in fs::read_dir(storage.home("here").dir().join("holders")).unwrap() {
        let lock = entry.unwrap().path();
        fs::remove_file(&lock).and_then(|()| fs::write(&lock, "")).unwrap();
    }
    let second = storage.open("here").await;
    let _current = second.claim(&id).await.unwrap();

    let event = Event::Activity { detail: String::new() };
    let write = [Entry::Event(&event), Entry::Status { status: Status::Published, note: None }];
    assert!(stale.write(&write).await.unwrap_err().is::<LeaseLost>());
    assert_eq!(
        (second.run(&id).await.unwrap().status, second.events(&id).await.unwrap()),
        (Status::Queued, Vec::new())
    );
}

async fn a_wake_up_is_kept_while_a_run_is_held_and_does_not_cut_a_back_off_short(storage: Storage) {
    let store = storage.open("here").await;
    let id = queue(&store, "a", 1).await;

    let lease = store.claim(&id).await.unwrap();
    store.wake(&id).await.unwrap();
    lease.release(None).await.unwrap();
    store.claim(&id).await.unwrap().release(None).await.unwrap();
    assert!(store.claim(&id).await.is_err(), "a run at rest is not due");

    store.wake(&id).await.unwrap();
    let setback = Setback { delay: Duration::from_hours(1), tries: Tries::FIRST };
    store.claim(&id).await.unwrap().back_off(setback).await.unwrap();
    store.wake(&id).await.unwrap();
    assert!(store.claim(&id).await.is_err());
}

async fn a_repositorys_webhooks_come_singly_and_in_order_without_holding_up_another(
    storage: Storage,
) {
    let store = storage.open("here").await;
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

    first.finish(Some("refused")).await.unwrap();
    let second = store.claim_webhook().await.unwrap().unwrap();
    assert_eq!(second.id, "a");

    store.accept_webhooks(&[("z", 2)].map(webhook)).await.unwrap();
    assert!(store.claim_webhook().await.unwrap().is_none(), "a redelivered one waits its turn");
    second.finish(None).await.unwrap();
    assert_eq!(store.claim_webhook().await.unwrap().unwrap().id, "z");
}

async fn repositories_take_turns_and_an_interrupted_run_is_first_in_its_line(storage: Storage) {
    let store = storage.open("here").await;
    for (id, repository) in [("a1", 1), ("a2", 1), ("a3", 1), ("b1", 2), ("b2", 2), ("c1", 3)] {
        queue(&store, id, repository).await;
    }
    assert!(store.claim_next(Urgency::Judged).await.unwrap().is_none());
    storage.expire(&store.claim_next(Urgency::ANY).await.unwrap().unwrap()).await;

    let mut order = Vec::new();
    while let Some(lease) = store.claim_next(Urgency::ANY).await.unwrap() {
        order.push(lease.run_id().to_string());
        lease.release(None).await.unwrap();
    }

    assert_eq!(order, ["b1", "c1", "a1", "b2", "a2", "a3"]);
}

async fn workers_that_race_neither_share_a_run_nor_pass_a_cap(storage: Storage) {
    let mut machines = Vec::new();
    for number in 0..8 {
        let store = storage.open(&number.to_string()).await;
        queue(&store, &format!("a{number}"), 1).await;
        machines.push(store);
    }
    queue(&machines[0], "b0", 2).await;
    let capped = Urgency::Any { per_repository: NonZeroU32::new(2) };

    for expected in [&["a0", "a1", "b0"][..], &["a2", "a3"], &["a4", "a5"]] {
        let claims = join_all(machines.iter().map(|store| store.claim_next(capped))).await;
        let leases: Vec<_> = claims.into_iter().filter_map(Result::unwrap).collect();
        let mut taken: Vec<_> = leases.iter().map(|lease| lease.run_id().to_string()).collect();
        taken.sort();
        assert_eq!(taken, expected);
        for lease in leases {
            lease.release(None).await.unwrap();
        }
    }
}

async fn tries_are_counted_anew_once_a_node_has_finished(storage: Storage) {
    let store = storage.open("here").await;
    let id = queue(&store, "a", 1).await;
    let setback = Setback { delay: Duration::ZERO, tries: Tries { all: 7, outages: 4 } };
    store.claim(&id).await.unwrap().back_off(setback).await.unwrap();

    let lease = store.claim(&id).await.unwrap();
    lease.write(&[Entry::Status { status: Status::Running, note: None }]).await.unwrap();
    assert_eq!(lease.tries(), Tries { all: 8, outages: 4 });
    lease.write(&[Entry::Checkpoint(&finished("planner"))]).await.unwrap();
    assert_eq!(lease.tries(), Tries::FIRST);
}

async fn a_deposed_holder_is_stopped_and_cannot_change_the_evidence(storage: Storage) {
    let (here, there) = (storage.open("here").await, storage.open("there").await);
    let id = queue(&here, "a", 1).await;
    let write = async |machine, lease: &Lease, content: &str| {
        RunDir::of(&storage.home(machine), &id).write(RunDir::PATCH, content).unwrap();
        lease.write(&[Entry::Checkpoint(&finished(content))]).await
    };
    let deposed = here.claim(&id).await.unwrap();
    write("here", &deposed, "first").await.unwrap();

    storage.expire(&deposed).await;
    let current = there.claim(&id).await.unwrap();
    let brought = RunDir::of(&storage.home("there"), &id).path().join(RunDir::PATCH);
    assert_eq!(fs::read_to_string(brought).unwrap(), "first");
    write("there", &current, "second").await.unwrap();
    assert!(write("here", &deposed, "stale").await.unwrap_err().is::<LeaseLost>());

    for reader in [&here, &there, &storage.open("elsewhere").await] {
        let files = reader.files_of(&id).await.unwrap();
        assert_eq!(files.paths().collect::<Vec<_>>(), [RunDir::PATCH]);
        assert_eq!(files.read(RunDir::PATCH).await.unwrap().unwrap(), b"second");
        assert_eq!(files.read("../../.gitignore").await.unwrap(), None);
    }
    let never_writes = std::future::pending::<anyhow::Result<()>>();
    assert!(deposed.guard(never_writes).await.unwrap_err().is::<LeaseLost>());

    for object in fs::read_dir(storage.dir.path().join("evidence/a")).unwrap() {
        fs::write(object.unwrap().path(), "forged").unwrap();
    }
    let altered = here.files_of(&id).await.unwrap().read(RunDir::PATCH).await.unwrap_err();
    assert!(altered.to_string().contains("has been altered"), "{altered}");
}

async fn without_the_object_store_no_node_finishes_but_the_run_can_fail(storage: Storage) {
    let store = storage.open("here").await;
    let id = queue(&store, "a", 1).await;
    let (lease, dir) = (store.claim(&id).await.unwrap(), RunDir::of(&storage.home("here"), &id));
    dir.write(RunDir::PATCH, "first").unwrap();
    lease.write(&[Entry::Checkpoint(&finished("planner"))]).await.unwrap();
    let evidence = storage.dir.path().join("evidence");
    fs::remove_dir_all(&evidence).and_then(|()| fs::write(&evidence, "no directory")).unwrap();
    dir.write(RunDir::PATCH, "second").unwrap();

    let refusal = lease.write(&[Entry::Checkpoint(&finished("implementer"))]).await.unwrap_err();
    assert!(is_outage(&refusal), "{refusal:#}");
    assert_eq!(store.checkpoints(&id).await.unwrap().len(), 1);

    lease.write(&[Entry::Status { status: Status::Failed, note: None }]).await.unwrap();
    lease.release(None).await.unwrap();
    assert_eq!(store.drop_copies(jiff::Timestamp::MAX).await.unwrap(), 0);
}

async fn only_a_resting_run_loses_its_copy_and_gets_it_back(storage: Storage) {
    let store = storage.open("here").await;
    let id = queue(&store, "a", 1).await;
    let (lease, dir) = (store.claim(&id).await.unwrap(), RunDir::of(&storage.home("here"), &id));
    dir.write(RunDir::PATCH, "the patch").unwrap();
    lease.write(&[Entry::Status { status: Status::Waiting, note: None }]).await.unwrap();
    let patch_after_tidying = async || {
        store.drop_copies(jiff::Timestamp::MAX).await.unwrap();
        fs::read_to_string(dir.path().join(RunDir::PATCH)).ok()
    };

    assert!(patch_after_tidying().await.is_some());
    lease.release(None).await.unwrap();
    assert_eq!(patch_after_tidying().await, None);
    store.wake(&id).await.unwrap();
    let _lease = store.claim(&id).await.unwrap();
    assert_eq!(patch_after_tidying().await.as_deref(), Some("the patch"));
}
