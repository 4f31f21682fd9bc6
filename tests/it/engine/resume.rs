//! `run --resume`, `cancel` and signals.

use std::fs;
use std::process::Child;

use insta::assert_snapshot;
use stand_ins::deployment::signal;

use crate::support::{Ran, Workshop, redacted};

const CHAIN: &str = "nodes:
  - {name: lens, type: researcher, prompt_ref: prompts/lens.md, outputs: {notes: notes.md}}
  - {name: worker, type: implementer, inputs: [notes]}
  - {name: done, type: verifier, verifier_ref: done.sh}
edges: [{from: lens, to: worker, from_output: notes, to_input: notes}]";

fn chain() -> Workshop {
    let shop = Workshop::new(CHAIN);
    shop.file("prompts/lens.md", "Look.");
    shop.agent(r#"lens:*) echo "$prompt" | head -1 ;;"#);
    shop
}

fn resume_line(ran: &Ran) -> String {
    assert_eq!(ran.stderr.matches("[mini-ork-resume]").count(), 1, "{}", ran.stderr);
    redacted(ran.stderr.lines().next().unwrap_or_default())
}

/// Starts a run whose implementer has edited a file, and now hangs with a process of its own.
fn hanging(shop: &Workshop) -> Child {
    shop.agent("worker:*) echo half >state.txt; sleep 300 & echo $! >$OUTSIDE/pid.tmp; mv $OUTSIDE/pid.tmp $OUTSIDE/pid; wait ;;");
    let run = shop.spawn(&[]);
    shop.wait_until("the implementer hung", |shop| shop.project.outside("pid").exists());
    shop.agent("");
    run
}

fn assert_no_orphan(shop: &Workshop) {
    let stat = format!(
        "/proc/{}/stat",
        fs::read_to_string(shop.project.outside("pid")).expect("a pid").trim()
    );
    shop.wait_until("the implementer's process ended", |_| {
        !fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z"))
    });
}

#[test]
fn only_the_nodes_whose_inputs_have_changed_run_again() {
    let shop = chain();
    shop.run();
    let mut lines = Vec::new();
    let mut resume = |flags: &[&str]| {
        let before = shop.trace().len();
        let ran = shop.resume(flags);
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        lines.push(format!("{}\n  agents: {:?}", resume_line(&ran), &shop.trace()[before..]));
    };

    resume(&[]);
    shop.file("done.sh", "grep done state.txt");
    resume(&[]);
    shop.file("prompts/lens.md", "Look.\nCarefully.");
    resume(&[]);
    shop.file("prompts/lens.md", "Look again.");
    resume(&[]);
    fs::write(shop.evidence("nodes/lens/round-1/artifacts/notes.md"), "forged").unwrap();
    resume(&[]);
    resume(&["--checkpoint-id", "preflight"]);

    assert_snapshot!(lines.join("\n"), @r#"
    [mini-ork-resume] [run]: skipping preflight, lens, worker, scope, done; dispatching nothing
      agents: []
    [mini-ork-resume] [run]: skipping preflight, lens, worker, scope; dispatching done
      agents: []
    [mini-ork-resume] [run]: skipping preflight; dispatching lens; then, as needed, worker, scope, done
      agents: ["lens:1"]
    [mini-ork-resume] [run]: skipping preflight; dispatching lens; then, as needed, worker, scope, done
      agents: ["lens:1", "worker:1"]
    [mini-ork-resume] [run]: skipping preflight; dispatching lens; then, as needed, worker, scope, done
      agents: ["lens:1"]
    [mini-ork-resume] [run]: skipping preflight; dispatching lens; then, as needed, worker, scope, done
      agents: ["lens:1", "worker:1"]
    "#);
    assert_eq!(shop.branches(), "mini-ork/[run]");
}

#[test]
fn going_back_to_a_checkpoint_keeps_the_earlier_patch_and_branch() {
    let shop = chain();
    let first = shop.run().1;
    let checkpoints = shop.json(&["show", &shop.id()]).1["checkpoints"].clone();
    let lens = checkpoints.as_array().unwrap().iter().find(|it| it["name"] == "lens").unwrap();
    shop.agent("worker:*) echo well done >state.txt ;;");

    let second = shop.resume(&["--checkpoint-id", &lens["id"].to_string()]).json();

    assert_eq!(shop.trace().join(" "), "lens:1 worker:1 worker:1");
    for report in [&first, &second] {
        assert_eq!(
            report["head"],
            shop.project.git(&["rev-parse", report["branch"].as_str().unwrap()])
        );
    }
    assert!(
        shop.read(&format!("earlier/{:.7}.patch", first["head"].as_str().unwrap()))
            .ends_with("+done\n")
    );
}

#[test]
fn a_node_that_could_not_finish_is_dispatched_again() {
    let shop = chain();
    shop.agent("worker:*) exit 9 ;;");
    assert_eq!(shop.run().0, 2);
    shop.agent("");
    assert_eq!(
        (shop.resume(&[]).code, shop.trace().join(" ").as_str()),
        (0, "lens:1 worker:1 worker:1")
    );
}

#[test]
fn an_unknown_run_or_checkpoint_starts_nothing() {
    let shop = chain();
    shop.run();
    let commands = [&["run", "--resume"][..], &["approve"], &["reject"], &["cancel"], &["show"]];
    for command in commands {
        let refusal = shop.cli(&[command, &["20270101-000000-abcdef"]].concat()).refusal();
        assert_eq!(
            refusal,
            "error: there is no run [run] in this run home; `mini-ork runs` lists them"
        );
    }
    assert_snapshot!(shop.resume(&["--checkpoint-id", "99"]).refusal(), @"error: the run [run] has no checkpoint `99`; `mini-ork show [run]` lists them");
    assert_eq!(
        (shop.json(&["runs"]).1["runs"].as_array().unwrap().len(), shop.trace().len()),
        (1, 2)
    );
}

#[test]
fn a_signal_ends_the_run_with_no_orphan_and_it_can_be_resumed() {
    for name in ["TERM", "HUP"] {
        let shop = chain();
        let run = hanging(&shop);

        signal(&run, name);

        assert_eq!(Ran::from(run.wait_with_output().unwrap()).code, 130);
        assert_no_orphan(&shop);
        assert!(shop.read("unfinished-worker.patch").ends_with("+half\n"));
        assert_eq!(
            (shop.resume(&[]).code, shop.trace().join(" ").as_str()),
            (0, "lens:1 worker:1 worker:1")
        );
    }
}

#[test]
fn a_run_has_one_writer_and_another_process_can_cancel_it() {
    let shop = chain();
    let run = hanging(&shop);
    assert!(shop.resume(&[]).refusal().contains("another process is at work on the run"));

    let (code, cancelled) = shop.json(&["cancel", &shop.id()]);

    assert_eq!((code, cancelled["note"].as_str()), (0, Some("Cancelled by ada.")));
    assert_eq!(Ran::from(run.wait_with_output().unwrap()).json()["status"], "cancelled");
    assert_no_orphan(&shop);
    assert_eq!(shop.resume(&[]).code, 0);
    assert!(shop.cli(&["cancel", &shop.id()]).refusal().contains("has ended, as published"));
}

#[test]
fn a_holder_that_was_thought_dead_stops_and_writes_nothing_when_it_wakes() {
    let shop = chain();
    let stale = hanging(&shop);
    // To everyone else, a holder whose lock is gone has died.
    for lock in fs::read_dir(shop.project.outside("home/holders")).unwrap() {
        let lock = lock.unwrap().path();
        fs::remove_file(&lock).and_then(|()| fs::write(&lock, "")).unwrap();
    }

    let report = shop.resume(&[]).json();

    let stale = Ran::from(stale.wait_with_output().unwrap());
    assert!(stale.stderr.contains("another worker has taken over this run"), "{}", stale.stderr);
    assert_no_orphan(&shop);
    assert_eq!(
        (report["status"].as_str(), &shop.json(&["show", &shop.id()]).1["status"]),
        (Some("published"), &report["status"])
    );
}
