//! What a command can and cannot do from inside the real sandbox.

mod network;

use std::time::Duration;

use mini_ork::config::{Environment, Isolation, Limits, Safety};
use mini_ork::sandbox::{Command, Exit, Finished, Host, Limit, Network, Sandbox, View};
use mini_ork::workspace::{Checkout, Worktree};

use crate::support::{BINARY, Project, toolchain_env};

struct Inside {
    project: Project,
    sandbox: Sandbox,
    view: View,
}

impl Inside {
    /// The user has a toolchain on `PATH` that holds a token, a private file and a program.
    async fn new(safety: Safety) -> Self {
        Self::with_env(safety, &[]).await
    }

    async fn with_env(safety: Safety, variables: &[(&str, &str)]) -> Self {
        let project = Project::new(&[("file", "text\n")]);
        project.write_outside("tool/bin/greet", "echo hello");
        project.write_outside("tool/credentials.toml", "made-up-token");
        let private = vec![project.write_outside("tool/app.pem", "made-up-key")];
        let path =
            format!("{}:/usr/local/bin:/usr/bin:/bin", project.outside("tool/bin").display());
        let own =
            [("PATH".to_owned(), path), ("ANTHROPIC_API_KEY".into(), "made-up-model-key".into())];
        let more = variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
        let env: Environment = toolchain_env().into_iter().chain(own).chain(more).collect();
        let host = Host { env: &env, program: BINARY.into(), private };
        let sandbox = Sandbox::start(&safety, host).await.expect("bubblewrap works");

        let checkout = Checkout::discover(&project.dir).expect("a checkout");
        let head = checkout.resolve("HEAD").expect("a commit");
        let repo = checkout.repo().lend(&project.outside("run.git")).expect("a run's repository");
        let worktree = Worktree::create(&repo, &project.outside("tree"), head).expect("a worktree");
        let view =
            sandbox.enclose(&worktree, &project.dir, &project.outside("home")).expect("a view");
        Self { project, sandbox, view }
    }

    async fn run(&self, command: Command) -> Finished {
        self.sandbox.run(&self.view, &command).await.expect("the sandbox starts")
    }

    async fn shell(&self, script: &str) -> Finished {
        self.run(Command::shell(script)).await
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_tree_is_shown_at_the_checkout_with_git_and_the_checkout_is_untouched() {
    let inside = Inside::new(Safety::default()).await;
    let finished =
        inside.shell("pwd; echo more >> file; git status --short; git log --format=%s").await;
    assert_eq!(finished.output, format!("{}\n M file\nUpdate\n", inside.project.dir.display()));
    assert_eq!(inside.project.git(&["status", "--short"]), "");
}

#[tokio::test(flavor = "multi_thread")]
async fn toolchains_are_readable_and_secrets_are_not() {
    let inside = Inside::new(Safety::default()).await;
    let evidence = inside.project.write_outside("state.db", "made-up-evidence");
    let tool = inside.project.outside("tool");
    let (tool, evidence) = (tool.display(), evidence.display());
    let script = format!(
        "sh {tool}/bin/greet; cat {tool}/*.* {evidence}; env; touch {tool}/new; grep CapEff /proc/self/status"
    );
    let output = inside.shell(&script).await.output;
    assert!(output.contains("hello") && output.contains("CapEff:\t0000000000000000"), "{output}");
    assert!(!output.contains("made-up"), "{output}");
    assert!(!inside.project.outside("tool/new").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn each_limit_stops_a_command_and_is_named() {
    let limits = Limits { memory_mb: 20, processes: 10, output_mb: 200, ..Limits::default() };
    let inside = Inside::new(Safety { limits, ..Safety::default() }).await;
    let time_limit = Some(Duration::from_millis(100));
    assert_eq!(
        inside.run(Command { time_limit, ..Command::shell("sleep 60") }).await.exit,
        Exit::Stopped(Limit::Time)
    );
    for (script, limit) in [
        ("x=$(head -c 40000000 /dev/zero | tr '\\0' x); sleep 60; :", Limit::Memory),
        ("for i in $(seq 20); do sleep 60 & done; wait", Limit::Processes),
        ("yes", Limit::Output),
    ] {
        let finished = inside.shell(script).await;
        assert_eq!(finished.exit, Exit::Stopped(limit));
        assert!(finished.output.len() < 100_000);
    }
}

/// It gives a sign only when asked for one, so a slow machine cannot make it seem to have survived.
const STRAGGLER: &str = "touch begun; until [ -e asked ]; do sleep 0.02; done; touch alive";

async fn straggler_is_alive(inside: &Inside) -> bool {
    std::fs::write(inside.view.tree.join("asked"), "").expect("a file in the tree");
    tokio::time::sleep(Duration::from_millis(500)).await;
    inside.view.tree.join("alive").exists()
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_outlives_its_command() {
    let inside = Inside::new(Safety::default()).await;
    let script = format!("setsid sh -c '{STRAGGLER}' & until [ -e begun ]; do :; done; exit 3");
    assert_eq!(inside.shell(&script).await.exit, Exit::Code(3));
    assert!(!straggler_is_alive(&inside).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_missing_program_is_unmeasured_and_input_reaches_one_that_exists() {
    let inside = Inside::new(Safety::default()).await;
    assert!(inside.run(Command::new(["no-such-program"])).await.exit.is_unmeasured());
    let cat = Command {
        stdin: b"prompt".to_vec(),
        network: Network::AllowedHosts,
        ..Command::new(["cat"])
    };
    assert_eq!(inside.run(cat).await.output, "prompt");
}

#[tokio::test(flavor = "multi_thread")]
async fn without_a_sandbox_a_command_ends_as_it_would_in_a_shell() {
    let inside = Inside::new(Safety { sandbox: Isolation::None, ..Safety::default() }).await;
    assert_eq!(inside.run(Command::new(["no-such-program"])).await.exit, Exit::Code(127));
    assert_eq!(inside.run(Command::new(["./file"])).await.exit, Exit::Code(126));
    inside.shell("echo 'echo plain' > script; chmod +x script").await;
    assert_eq!(inside.run(Command::new(["./script"])).await.output, "plain\n");
    let cat = Command { stdin: vec![b'x'; 1 << 20], ..Command::new(["wc", "-c"]) };
    assert_eq!(inside.run(cat).await.output.trim(), "1048576");
    let slow = Command { time_limit: Some(Duration::ZERO), ..Command::new(["sleep", "60"]) };
    assert_eq!(inside.run(slow).await.exit, Exit::Stopped(Limit::Time));

    let abandoned = format!("({STRAGGLER}) & wait");
    let waited = tokio::time::timeout(Duration::from_millis(100), inside.shell(&abandoned)).await;
    assert!(waited.is_err() && !straggler_is_alive(&inside).await);
}
