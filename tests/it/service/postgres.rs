//! The same SQL on a real PostgreSQL.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use stand_ins::github::{Fault, StatusState};

use crate::support::{Conversation, isolated, stats, tool};

struct Postgres(Child, u16);

impl Postgres {
    /// PostgreSQL refuses to run as root, so it gets a user namespace, which also ends it whole.
    fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0")
            .and_then(|free| free.local_addr())
            .expect("a free port")
            .port();
        let script = format!(
            "\"$0/initdb\" -N -U ork /dev/shm/db && \"$0/postgres\" -D /dev/shm/db -F -k '' -h 127.0.0.1 -p {port}"
        );
        let mut server = isolated("bwrap", "/".as_ref());
        server.args("--unshare-user --uid 65534 --unshare-pid --unshare-ipc --die-with-parent --ro-bind / / --dev /dev".split(' '));
        server
            .args(["sh", "-c", &script])
            .arg(tool("conda/bin"))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Self(server.spawn().expect("bubblewrap is installed"), port)
    }

    fn is_ready(&self) -> bool {
        let mut probe = isolated("/bin/sh", "/".as_ref());
        probe
            .args(["-c", &format!("\"$0\" -q -h 127.0.0.1 -p {}", self.1)])
            .arg(tool("conda/bin/pg_isready"));
        TcpStream::connect(("127.0.0.1", self.1)).is_ok()
            && probe.status().expect("a shell").success()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).expect("the server ends");
    }
}

#[tokio::test]
#[ignore = "needs the tools that `make test-all` installs"]
async fn the_main_job_with_a_crash_a_fault_and_a_moved_base() {
    let postgres = Postgres::start();
    let mut talk = Conversation::prepare(stats::FILES).await;
    talk.deployment.until("PostgreSQL is ready", || postgres.is_ready().then_some(())).await;
    talk.deployment
        .env
        .insert("MINI_ORK_DB".into(), format!("postgres://ork@127.0.0.1:{}/postgres", postgres.1));
    // With these, each call is checked against every kind of budget.
    let agents =
        "providers: {p: {kind: anthropic, model: unpriced}}\nbudget: {per_repository_daily_usd: 1}";
    let config = talk.deployment.home().join("config");
    std::fs::create_dir_all(&config).unwrap();
    std::fs::write(config.join("agents.yaml"), agents).unwrap();
    stats::script(&talk.deployment.model, stats::fix_with_test());
    talk.deployment.github.fail_next("issues/create-comment", Fault::After(502));
    talk.deployment.github.fail_next("pulls/create", Fault::Stall);
    talk.deployment.serve(&[]).await;

    talk.repo.label(talk.issue, "writer", "mini-ork").await;
    let pull = talk.deployment.until("the pull request", || talk.repo.pulls().pop()).await;
    talk.deployment.kill();
    talk.deployment.serve(&[]).await;
    talk.deployment.until("the verdict", || talk.checks().contains("verdict").then_some(())).await;
    talk.repo.report_status(&pull.head_sha, "ci", StatusState::Success).await;
    talk.repo.push("writer", "main", &[("README", "Statistics.")]).await;
    talk.repo.comment(pull.number, "writer", "/mini-ork approve").await;
    let moved = || Some(talk.pull().head_sha).filter(|head| *head != pull.head_sha);
    let head = talk.deployment.until("the base is merged in", moved).await;
    talk.repo.report_status(&head, "ci", StatusState::Success).await;
    talk.deployment
        .until("the merge", || talk.status_comment().contains("Merged").then_some(()))
        .await;

    assert_eq!(talk.repo.tree_of("main"), talk.repo.tree_of(&talk.pull().head_sha));
    assert_eq!((talk.repo.pulls().len(), talk.comments(talk.issue).len()), (1, 1));
    assert!(!talk.deployment.log().contains("ERROR"), "{}", talk.deployment.log());
    assert!(!talk.deployment.home().join("state.db").exists());
}
