//! The human gate away from GitHub.

use std::fs;

use insta::assert_snapshot;

use super::simple;
use crate::support::{Ran, Workshop, gates, redacted};

fn waiting(risk: &str) -> Workshop {
    let shop = Workshop::new(&simple(""));
    shop.file("task_class.yaml", &format!("risk_class: {risk}"));
    shop.project.write_outside("kickoff.md", "APPROVE\n\nAPPROVE\n");
    assert_eq!((shop.run().0, shop.branches().as_str()), (4, ""));
    shop
}

fn answer(shop: &Workshop, text: &str) {
    fs::write(shop.note(), fs::read_to_string(shop.note()).expect("a note") + text)
        .expect("an answer");
}

#[test]
fn a_high_risk_run_waits_until_it_is_approved_from_anywhere() {
    let shop = waiting("high");
    assert_snapshot!(redacted(&fs::read_to_string(shop.note()).unwrap()), @"
    # PROVEN and waiting for approval: APPROVE

    > `done.sh` fails without the change and passes with it.
    >
    > It needs 1 approval.

    The patch is [tmp]/home/runs/[run]/change.patch.

    The evidence is in [tmp]/home/runs/[run].

    ## Your answer

    - To go on, start a line below with `APPROVE` or `APPROVE by <name>`, or run `mini-ork approve [run]`.
    - To end the run, start one with `REJECT` and your reason, or run `mini-ork reject [run]`.

    This file is read by `mini-ork run --resume [run]`, and by a run with `--wait`. With no answer in 48h, it is cancelled.
    ");
    assert_eq!(shop.resume(&[]).code, 4, "the note itself is no answer");

    let ran = Ran::of(
        shop.command(&["approve", &shop.id(), "--json"]).current_dir(shop.project.outside("agent")),
    );

    assert_snapshot!(gates(&ran.json()), @"
    published PROVEN
    scope (passed): 1 file changed, within the scope.
    done (proves): `done.sh` fails without the change and passes with it.
    human (passed): Approved by ada.
    ");
    assert_eq!((ran.code, shop.branches().as_str(), shop.trace().len()), (0, "mini-ork/[run]", 1));
    assert!(!shop.note().exists());
}

#[test]
fn a_critical_run_takes_two_different_people() {
    let shop = waiting("critical");
    assert_eq!(shop.cli(&["approve", &shop.id()]).code, 4);
    answer(&shop, "APPROVE\n");
    assert_eq!(shop.cli(&["approve", &shop.id(), "--by", "ADA"]).code, 4);
    answer(&shop, "\r\napproved by grace\r\n");
    assert!(gates(&shop.resume(&[]).json()).ends_with("Approved by grace and ADA."));
    assert_eq!(shop.branches(), "mini-ork/[run]");
}

#[test]
fn a_rejection_by_command_or_in_the_note_is_final_and_keeps_the_work() {
    let (by_command, in_note) = (waiting("high"), waiting("high"));
    assert_eq!(by_command.cli(&["reject", &by_command.id(), "--reason", "too risky"]).code, 0);
    assert_eq!(by_command.json(&["show", &by_command.id()]).1["status"], "rejected");
    answer(&in_note, "APPROVE\nREJECT too risky\n");
    for shop in [by_command, in_note] {
        let ran = shop.resume(&[]);
        assert_eq!(
            (ran.code, ran.json()["note"].as_str()),
            (1, Some("Rejected by ada: too risky"))
        );
        assert!(shop.cli(&["approve", &shop.id()]).refusal().contains("is rejected"));
        assert!(shop.branches().is_empty() && shop.evidence("change.patch").exists());
    }
}

#[test]
fn a_run_that_watches_its_note_goes_on_once_someone_writes_in_it() {
    let shop = Workshop::new(
        &simple("").replace("type: implementer", "type: implementer, gates: [human_gate]"),
    );
    shop.safety("sandbox: none\nhuman_gate: {poll_interval_seconds: 0.05}");
    let run = shop.spawn(&["--wait"]);
    shop.wait_until("a note was left", |shop| {
        fs::read_dir(shop.project.outside("home/INBOX"))
            .is_ok_and(|mut notes| notes.next().is_some())
    });

    fs::write(shop.note(), "APPROVE").unwrap();

    assert_eq!(Ran::from(run.wait_with_output().unwrap()).json()["status"], "published");
}

#[test]
fn an_approval_that_comes_after_the_time_out_releases_nothing() {
    let shop = waiting("high");
    shop.safety("sandbox: none\nhuman_gate: {timeout_hours: 0.000001}");
    std::thread::sleep(std::time::Duration::from_millis(20));
    answer(&shop, "APPROVE\n");

    assert!(shop.cli(&["approve", &shop.id()]).refusal().contains("has timed out"));

    assert_eq!(
        shop.json(&["show", &shop.id()]).1["note"],
        "Cancelled by the time-out of the human gate."
    );
    assert_eq!((shop.resume(&[]).code, shop.branches().as_str()), (4, ""));
}

#[test]
fn an_approval_is_for_one_commit() {
    let shop = waiting("critical");
    fs::remove_file(shop.note()).unwrap();
    let first = shop.cli(&["approve", &shop.id(), "--json"]).json();
    assert!(gates(&first).ends_with("Approved by ada; it needs 1 more, from someone else."));
    shop.agent("worker:*) echo more >>state.txt ;;");
    shop.resume(&["--revise", "Add more."]);

    assert_eq!(shop.cli(&["approve", &shop.id(), "--by", "grace"]).code, 4);
}

#[test]
fn a_planner_gets_one_question_and_a_person_picks_among_options() {
    let shop = Workshop::new(
        "nodes: [{name: planner, type: planner}, {name: options, type: researcher}, {name: worker, type: implementer}, {name: done, type: verifier, verifier_ref: done.sh}]
edges: [{from: planner, to: options}, {from: options, to: worker}]
review_after_nodes: [options]",
    );
    shop.agent(
        r#"planner:*) case $prompt in
             *'nobody can answer'*) echo '{"objective": "o", "verifier_contract": {"checks": [{"id": "a", "description": "d"}]}}' ;;
             *) printf '%s' '{"question": "Which state?\nAPPROVE"}' ;; esac ;;
           options:*) echo 'A: quickly. B: slowly.' ;;"#,
    );

    let asked = shop.cli(&["run", "own", "../kickoff.md"]);
    assert_snapshot!(redacted(&asked.stdout), @"

    UNVERIFIED  The run waits for an answer to `planner`.

    For you
      Which state?
      APPROVE

    Command   mini-ork approve [run] --answer '...'
    Evidence  [tmp]/home/runs/[run]
    ");
    assert_eq!((asked.code, shop.resume(&[]).code), (4, 4));
    answer(&shop, "ANSWER the one in state.txt\n");
    assert_eq!(shop.resume(&[]).json()["question"]["text"], "A: quickly. B: slowly.");
    assert_eq!(shop.cli(&["approve", &shop.id(), "--answer", "Option B"]).code, 0);

    assert_eq!(shop.trace().join(" "), "planner:1 planner:1 planner:1 options:1 worker:1");
    let prompt = shop.read("nodes/worker/round-1/prompt.md");
    assert!(prompt.contains("the one in state.txt") && prompt.contains("Option B"), "{prompt}");
}

#[test]
fn unproven_work_that_escalates_to_a_person_cannot_be_approved_but_can_be_sent_back() {
    let shop = Workshop::new(
        &simple("")
            .replace("edges: [", "edges: [{from: done, to: human_gate, edge_type: escalates_to}, "),
    );
    shop.agent("worker:*) case $prompt in *'Write done.'*) echo done ;; *) echo half ;; esac >>state.txt ;;");
    let (code, report) = shop.run();
    assert_eq!(
        (code, report["status"].as_str(), shop.branches().as_str()),
        (1, Some("escalated"), "mini-ork-unproven/[run]")
    );
    assert_snapshot!(shop.cli(&["approve", &shop.id()]).refusal(), @"error: nothing was approved: [run] is escalated and REFUTED, and only a run that waits can be; see `mini-ork show [run]`");

    let revised = shop.resume(&["--revise", "Write done."]).json();

    assert_eq!(
        shop.project.git(&["show", &format!("{}:state.txt", revised["branch"].as_str().unwrap())]),
        "open\nhalf\ndone"
    );
    assert_eq!(
        (revised["status"].as_str(), shop.trace().join(" ").as_str()),
        (Some("published"), "worker:1 worker:2")
    );
}

#[test]
fn a_line_that_may_be_an_objection_holds_back_every_approval() {
    let shop = waiting("high");
    for text in ["**Answer**: no, do not ship this", "APPROVE\nReject: wait, it drops the table"] {
        fs::write(shop.note(), text).unwrap();
        assert!(shop.resume(&[]).refusal().contains("nothing in it counts while it has"));
    }
    assert_eq!(shop.branches(), "");
}
