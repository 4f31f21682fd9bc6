//! Memory's own promises, below the commands.

use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use mini_ork::config::{Environment, Home};
use mini_ork::learning::{Gradient, Occasion, context, teach};
use mini_ork::recipe::{Bundle, Recipe};
use mini_ork::store::{Database, Memory, Namespace, RepoKey, RunId, Store};
use sqlx::{AssertSqlSafe, Connection, SqliteConnection};

async fn open(dir: &Path) -> Store {
    let home = Home::locate(&Environment::default(), dir).expect("a home");
    Store::open(&Database::Sqlite(home.database()), &home).await.expect("a store")
}

/// In a run of its own. Returns the lesson's id.
async fn learn(memory: Memory<'_>, text: &str) -> Option<String> {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    let run: &RunId = &RUNS.fetch_add(1, Ordering::Relaxed).to_string().parse().expect("an id");
    let (node, agent_version, detail) = ("worker".to_owned(), "p".to_owned(), String::new());
    let gradient = Gradient {
        namespace: Namespace::Failure,
        node,
        agent_version,
        text: text.to_owned(),
        detail,
    };
    let occasion = Occasion { run, task: "t", recipe: "code-fix", topic: "" };
    teach(memory, &occasion, &gradient).await.expect("a lesson");
    memory.taught_by(run).await.expect("its lessons").pop().map(|lesson| lesson.id)
}

#[tokio::test]
async fn an_old_lesson_that_bears_on_the_task_goes_before_any_number_of_newer_ones() {
    let dir = tempfile::tempdir().unwrap();
    let (store, key) = (open(dir.path()).await, RepoKey::github(1));
    let memory = store.memory(&key);
    let needle = learn(memory, "The tests of the leap second fail in UTC").await.unwrap();
    for other in 0..80 {
        learn(memory, &format!("The tests of a{other} b{other} fail in c{other}")).await;
    }
    let recipe = Recipe::validate(&Bundle::built_in("code-fix").unwrap()).0.unwrap();

    let packs =
        context::assemble(memory, &recipe, "Tests fail on a leap second", 200).await.unwrap();

    let lessons = &packs[0].lessons;
    assert_eq!(lessons[0].id, needle);
    assert!(lessons.len() > 2 && lessons.iter().map(|it| it.text.len()).sum::<usize>() < 600);
}

#[tokio::test]
async fn rewordings_merge_and_none_of_them_outlives_being_forgotten() {
    let dir = tempfile::tempdir().unwrap();
    let (store, key) = (open(dir.path()).await, RepoKey::github(1));
    let memory = store.memory(&key);
    let wordings = [
        "Keep the changelog sorted by release date",
        "Always keep the changelog sorted by release date",
    ];
    let id = learn(memory, wordings[0]).await;
    assert_eq!(learn(memory, wordings[1]).await, id);

    memory.forget(id.as_deref().unwrap(), "ada").await.unwrap();

    for wording in wordings {
        assert_eq!(learn(memory, wording).await, None);
    }
}

#[tokio::test]
async fn databases_that_exchange_memories_agree_and_nothing_forgotten_or_foreign_comes_in() {
    let dirs = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (stores, key) =
        ([open(dirs[0].path()).await, open(dirs[1].path()).await], RepoKey::github(1));
    let [one, other] = stores.each_ref().map(|store| store.memory(&key));
    let doomed = learn(one, "Indent with tabs").await.unwrap();
    assert!(one.forget(&doomed, "ada").await.unwrap());
    learn(other, "Indent with tabs").await;
    learn(other, "Sort the imports").await;
    learn(stores[1].memory(&RepoKey::github(2)), "Another repository's secret").await;

    one.import(&other.export().await.unwrap()).await.unwrap();
    other.import(&one.export().await.unwrap()).await.unwrap();

    for memory in [one, other] {
        let lessons = memory.lessons(Namespace::Failure, &[], 9).await.unwrap();
        assert_eq!(lessons.iter().map(|it| &it.text).collect::<Vec<_>>(), ["Sort the imports"]);
        assert_eq!(memory.matching(&["import".to_owned()]).await.unwrap().len(), 1);
    }
    assert!(!format!("{:?}", one.export().await.unwrap()).contains("secret"));
}

#[tokio::test]
async fn the_audit_log_keeps_its_rows_through_the_upgrade_and_refuses_every_change() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir(dir.path().join(".mini-ork")).unwrap();
    let url = format!("sqlite://{}/.mini-ork/state.db?mode=rwc", dir.path().display());
    let mut database = SqliteConnection::connect(&url).await.unwrap();
    sqlx::migrate!().run_to(5, &mut database).await.unwrap();
    let mut run = async |sql: &str| sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut database).await;
    run(r#"INSERT INTO task_runs (id, recipe, status, request, created_at, updated_at) VALUES ('r', '', '', '', 0, 0);
           INSERT INTO audit_log VALUES ('a', 'r', 'ada', 'cancel', '{"action": "cancel"}', 0)"#)
    .await
    .unwrap();

    let store = open(dir.path()).await;

    for change in ["UPDATE audit_log SET actor = 'eve'", "DELETE FROM audit_log"] {
        assert!(run(change).await.unwrap_err().to_string().contains("append-only"));
    }
    run("REPLACE INTO audit_log VALUES ('a', 'r', 'eve', '', '', 0, NULL)").await.unwrap();
    let decisions = store.decisions(&"r".parse().unwrap()).await.unwrap();
    assert_eq!(decisions.stop().unwrap().actor, "ada");
}
