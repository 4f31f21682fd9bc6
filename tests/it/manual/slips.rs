//! The slips that a newcomer makes, and what they are told.

use std::fs;

use insta::assert_snapshot;

use crate::support::{Project, Ran, Workshop, redacted};

const WORKFLOW: &str = "nodes:
  - {name: worker, type: implementer}
  - {name: done, type: verifier, verifier_ref: done.sh}
edges: [{from: worker, to: done}]";

#[test]
fn a_refusal_says_what_to_do_instead() {
    let project = Project::new(&[("a", "")]);
    project.git(&["init", "--quiet", "../new"]);
    project.write_outside("utf-16/workflow.yaml", "n\0o\0d\0e\0s\0:\0");
    let refusal = |args: &[&str]| Ran::of(&mut project.mini_ork(args)).refusal();

    let messages = [
        refusal(&["certify", "--repo", "../new"]),
        refusal(&["run", "mend the parser"]),
        refusal(&["serve", "--listen", "8080"]),
        Ran::of(&mut project.mini_ork(&["validate", "../utf-16"])).stderr.trim_end().to_owned(),
        refusal(&["runs", "--status", "done"]),
    ];

    assert_snapshot!(messages.join("\n"), @"
    error: [tmp]/new has no commit yet; commit its files first
    error: there is no file `mend the parser`; write what is wanted in a Markdown file, and name that last
    error: cannot listen on 8080: invalid socket address; give --listen a free address, as HOST:PORT
    error: ../utf-16/workflow.yaml is not UTF-8; save it as that
    error: invalid value 'done' for '--status <STATUS>'
      [possible values: queued, running, waiting, published, rejected, escalated, cancelled, failed]

    For more information, try '--help'.
    ");
}

#[test]
fn settings_and_recipes_may_end_in_yml() {
    let shop = Workshop::new(WORKFLOW);
    shop.safety("sandbox: none\nmisspelt: 1");
    for name in ["config/agents", "config/safety", "recipes/own/workflow"] {
        let file = |ending| shop.project.outside(&format!("home/{name}.{ending}"));
        fs::rename(file("yaml"), file("yml")).unwrap();
    }

    let (validated, ran) = (shop.cli(&["validate"]), shop.cli(&["run", "own", "../kickoff.md"]));

    assert!(validated.stdout.contains("recipes/own: valid"), "{}", validated.stderr);
    assert!(ran.stderr.contains("safety.yml:2: `misspelt` has no effect"), "{}", ran.stderr);
    assert_eq!(ran.code, 0);
}

#[test]
fn the_originals_file_of_providers_is_not_passed_over_in_silence() {
    let shop = Workshop::new(WORKFLOW);
    shop.project.write_outside("home/config/providers.yaml", "providers: {}");
    let warning =
        "[tmp]/home/config/providers.yaml has no effect; move what it says to agents.yaml";

    for said in [shop.cli(&["doctor"]).stdout, shop.cli(&["run", "own", "../kickoff.md"]).stderr] {
        assert!(redacted(&said).contains(warning), "{said}");
    }
}

#[test]
fn a_run_that_asks_for_a_better_kickoff_does_not_also_offer_to_resume() {
    let shop = Workshop::new(WORKFLOW);
    shop.agent("worker:*) echo 'GIVE UP: which state?' ;;\n");

    let ran = shop.cli(&["run", "own", "../kickoff.md"]);

    assert_snapshot!(redacted(ran.stdout.trim()), @"
    UNVERIFIED  The worker gave up: which state?

    Next      Say more exactly what is wrong and what should happen, and start a new run.
    Evidence  [tmp]/home/runs/[run]
    ");
}
