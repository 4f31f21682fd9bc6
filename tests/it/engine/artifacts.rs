//! Ports, and the artifact contract.

use insta::assert_snapshot;
use serde_json::Value;

use super::simple;
use crate::support::{Workshop, gates};

const PORTS: &str = "nodes:
  - {name: lens, type: researcher, outputs: {notes: notes.md}}
  - name: oracle
    type: researcher
    outputs:
      - {name: hint, path: hint.json}
      - {name: secret, path: deep/expected.txt, visibility: system_only}
  - {name: worker, type: implementer, inputs: {advice: {many: true}}, outputs: {patch: work.patch}}
  - {name: done, type: verifier, verifier_ref: done.sh, inputs: [expected, patch]}
edges:
  - {from: lens, to: worker, from_output: notes, to_input: advice}
  - {from: oracle, to: worker, from_output: hint, to_input: advice}
  - {from: oracle, to: done, from_output: secret, to_input: expected}
  - {from: worker, to: done, from_output: patch, to_input: patch}";
const ORACLE: &str = r#"oracle:*) echo '["d"]' >$MINI_ORK_RUN_DIR/hint.json; echo done >$MINI_ORK_RUN_DIR/deep/expected.txt ;;"#;

fn shop(arms: &str) -> Workshop {
    let shop = Workshop::new(PORTS);
    shop.file("done.sh", "grep -q +done $MINI_ORK_INPUTS/patch/work.patch && cmp state.txt $MINI_ORK_INPUTS/expected/deep/expected.txt");
    shop.agent(&format!("{arms}\n{ORACLE}"));
    shop
}

#[test]
fn a_node_is_given_what_is_bound_to_it_and_nothing_else_and_so_is_a_replay() {
    let shop =
        shop("worker:*) echo done >state.txt; cd $MINI_ORK_INPUTS/..; find . -type f | sort ;;");
    shop.safety("");

    let (code, report) = shop.run();

    assert_eq!(code, 0, "{report}");
    assert_eq!(
        shop.read("nodes/worker/round-1/output.md"),
        "./inputs/advice/hint.json\n./inputs/advice/notes.md\n"
    );
    let prompt = shop.read("nodes/worker/round-1/prompt.md");
    assert!(
        prompt.contains("From lens:\n\nWhat lens found.\n\nFrom oracle:\n\n[\"d\"]"),
        "{prompt}"
    );
    assert_snapshot!(shop.read("workspace/manifests/lens.outputs.json"), @r#"
    {
      "node": "lens",
      "round": 1,
      "outputs": [
        {
          "name": "notes",
          "path": "notes.md",
          "kind": "file",
          "visibility": "consumer",
          "file": "nodes/lens/round-1/artifacts/notes.md",
          "sha256": "5a12ed92d057abbaa2f95e6bd81ad59268e08cf5de71a2b8d76f5ff7b8d2650f",
          "bytes": 17
        }
      ]
    }
    "#);
    let summary: Value = serde_json::from_str(&shop.read("implementer-summary.json")).unwrap();
    assert_eq!(summary["files_changed"][0], "state.txt");
    assert_eq!(shop.json(&["replay", &shop.id()]).1["gates"], report["gates"]);
}

#[test]
fn a_missing_malformed_or_altered_artifact_fails_its_node_whatever_the_exit_code() {
    let reasons = [
        "lens:*) true ;;",
        "oracle:*) echo 'not json' >$MINI_ORK_RUN_DIR/hint.json ;;",
        "oracle:*) ln -sf $OUTSIDE/kickoff.md $MINI_ORK_RUN_DIR/hint.json ;;",
        "worker:*) echo done >state.txt; for f in $OUTSIDE/home/runs/*/nodes/oracle/*/artifacts/deep/*; do echo x >>$f; done ;;",
    ]
    .map(|arm| {
        let (code, report) = shop(arm).run();
        format!("{code} {}", report["reasons"][0].as_str().unwrap())
    });
    assert_snapshot!(reasons.join("\n"), @"
    2 The lens could not finish: `sh` failed: its answer was still not in the required form after 2 repairs: the output `notes` is missing or empty; write it to $MINI_ORK_RUN_DIR/notes.md.
    2 The oracle could not finish: `sh` failed: its answer was still not in the required form after 2 repairs: the output `hint` is malformed: it is no JSON: expected ident at line 1 column 2.
    2 The oracle could not finish: `sh` failed: its answer was still not in the required form after 2 repairs: the output `hint` is missing or empty; write it to $MINI_ORK_RUN_DIR/hint.json.
    2 `done` could not finish: the artifact nodes/oracle/round-1/artifacts/deep/expected.txt was altered: its hash is not the manifest's.
    ");
}

#[test]
fn the_patch_must_be_what_the_contract_says_and_its_verifiers_always_run() {
    let run = |contract: &str| {
        let shop = Workshop::new(&simple(""));
        shop.file("artifact_contract.yaml", contract);
        gates(&shop.run().1)
    };
    let runs = [
        run("{expected_artifact: image, outputs: ['docs/*.md', state.txt], max_size_bytes: 10}"),
        run(
            "{expected_artifact: prose, outputs: [state.txt], success_verifiers: [done.py, fail.sh]}",
        ),
    ];
    assert_snapshot!(runs.join("\n\n"), @"
    failed REFUTED
    scope (passed): 1 file changed, within the scope.
    contract (failed): The patch breaks the artifact contract: it writes no image; it does not write docs/*.md; it has 121 bytes, and the limit is 10.
    done (unmeasured): Not run, because `contract` did not pass.

    failed REFUTED
    scope (passed): 1 file changed, within the scope.
    contract (passed): The patch is what the artifact contract asks for.
    done (proves): `done.sh` fails without the change and passes with it.
    fail (failed): `fail.sh` exited with 1.
    ");
}
