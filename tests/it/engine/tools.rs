//! `--dry-run`, `runs`, `show`, `recipes`, `gc` and `completions`.

use std::process::Command;

use insta::assert_snapshot;

use super::simple;
use crate::support::{Workshop, redacted};

#[test]
fn a_dry_run_prints_the_graph_and_needs_no_model() {
    let shop = Workshop::new(&simple("").replace("edges: [", "edges: [{from: done, to: worker, edge_type: retries}, {from: done, to: human_gate, edge_type: escalates_to}, "));
    shop.project.write_outside("home/config/agents.yaml", "");
    let print = |flags: &[&str]| {
        shop.cli(&[&["run", "own", "../kickoff.md", "--dry-run"], flags].concat()).stdout
    };
    assert_snapshot!(print(&[]) + &print(&["--mermaid"]), @r#"
    own (confidence 0.00): it was named

    NODE    TYPE         BY                AFTER          ON FAILURE
    worker  implementer  lane implementer
    scope   gate                           worker         back to worker for 2 rounds
    done    verifier     done.sh           worker, scope  back to worker for 2 rounds, on to human_gate
    flowchart TD
        n_worker["worker (implementer)"]
        n_scope["scope (gate)"]
        n_done["done (verifier)"]
        n_worker --> n_scope
        n_scope -. "retries, 2 rounds" .-> n_worker
        n_worker --> n_done
        n_scope --> n_done
        n_done -. "retries, 2 rounds" .-> n_worker
        n_done == escalates ==> human_gate
    "#);
    assert!(!shop.project.outside("home/state.db").exists());
}

#[test]
fn runs_lists_them_and_show_says_why_one_failed() {
    let shop = Workshop::new(&simple(""));
    shop.run();
    shop.agent("worker:*) echo 'No credit.' >&2; exit 1 ;;");
    shop.run();
    let (runs, shown) = (shop.cli(&["runs"]), shop.cli(&["show", &shop.id()]));
    assert_snapshot!(redacted(&format!("{}\n{}", runs.stdout, shown.stdout)), @"
    RUN                     RECIPE  STATUS     VERDICT     COST   TITLE
    [run]  own     failed     UNVERIFIED  [cost]  Finish it
    [run]  own     published  PROVEN      [cost]  Finish it

    [run] (own, failed): Finish it

    No patch was made. The worker could not finish: `sh` failed: the program exited with 1: No credit. Mend that, and resume the run.

    ID  CHECKPOINT  STATUS
    1   classify    succeeded
    2   preflight   succeeded
    3   worker      failed
    4   verify      succeeded

    UNVERIFIED  The worker could not finish: `sh` failed: the program exited with 1: No credit.

    Next      Mend that, and resume the run.
    Command   mini-ork run --resume [run]
    Lessons   0e2b4d3508 for worker
    Evidence  [tmp]/home/runs/[run]
    ");
    assert_eq!(
        shop.json(&["runs", "--status", "published"]).1["runs"].as_array().unwrap().len(),
        1
    );
}

#[test]
fn gc_removes_only_the_evidence_of_runs_that_ended_long_enough_ago() {
    let shop = Workshop::new(&simple(""));
    shop.run();
    let (ended, evidence) = (shop.id(), shop.evidence(""));
    shop.file("task_class.yaml", "risk_class: high");
    shop.run();

    let collected = |flags: &[&str]| shop.json(&[&["gc"], flags].concat()).1["runs"].to_string();
    assert_eq!(collected(&[]), "[]");
    assert_eq!(collected(&["--older-than", "0s", "--dry-run"]), format!("[\"{ended}\"]"));
    let mut elsewhere = shop.command(&["gc", "--older-than", "0s"]);
    let age = "find ../home/runs -exec touch -h -d 2020-01-01 {} +";
    assert!(
        Command::new("sh")
            .args(["-c", age])
            .current_dir(&shop.project.dir)
            .status()
            .unwrap()
            .success()
    );
    assert!(
        elsewhere
            .env("MINI_ORK_DB", shop.project.outside("other.db"))
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(evidence.exists(), "a database that does not know a run is no reason to remove it");
    collected(&["--older-than", "0d"]);

    assert!(!evidence.exists());
    assert_eq!(shop.json(&["show", &ended]).1["verdict"], "PROVEN");
    assert!(shop.cli(&["run", "--resume", &ended]).refusal().contains("`gc` has removed"));
    assert_eq!(shop.cli(&["approve", &shop.id()]).code, 0);
    shop.project.git(&["fsck", "--strict"]);
}

#[test]
fn a_repositorys_recipe_shadows_a_built_in_one() {
    let shop = Workshop::new(&simple(""));
    shop.project.commit(&[(".mini-ork/recipes/code-fix/task_class.yaml", "description: Ours")]);
    let recipes = shop.cli(&["recipes"]).stdout;
    let own = recipes
        .lines()
        .filter(|line| !line.contains("built in"))
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    assert_eq!(
        own.collect::<Vec<_>>(),
        ["RECIPE FROM DESCRIPTION", "code-fix repository Ours", "own run home"]
    );
}

#[test]
fn bash_completes_commands_with_the_generated_script() {
    let shop = Workshop::new("");
    let script = shop.cli(&["completions", "bash"]).stdout;
    let complete = "COMP_WORDS=(mini-ork val); COMP_CWORD=1; $(complete -p mini-ork | grep -o ' _[a-z_-]*') mini-ork val mini-ork; echo \"${COMPREPLY[@]}\"";
    let file = shop.project.write_outside("completions.bash", &format!("{script}\n{complete}"));
    assert_eq!(
        crate::support::Ran::of(crate::support::isolated("bash", &shop.project.dir).arg(file))
            .stdout,
        "validate\n"
    );
}
