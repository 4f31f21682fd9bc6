//! Killing the real process. Each run must resume to the same verdict and tree, and no node that
//! had finished may run again.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{Ran, Workshop, gates};

/// Parallel nodes, a port, a child run, a retry, a reviewer, a reflector and a delivery.
const WORKFLOW: &str = "nodes:
  - {name: planner, type: planner}
  - {name: left, type: researcher, outputs: {notes: notes.md}}
  - {name: right, type: subgraph, recipe: step}
  - {name: worker, type: implementer, inputs: [notes]}
  - {name: twice, type: verifier, verifier_ref: twice.sh}
  - {name: guard, type: verifier, verifier_ref: pass.sh}
  - {name: critic, type: reviewer}
  - {name: mirror, type: reflector}
edges:
  - {from: planner, to: left}
  - {from: planner, to: right}
  - {from: left, to: worker, from_output: notes, to_input: notes}
  - {from: right, to: worker}
  - {from: worker, to: twice}
  - {from: twice, to: worker, edge_type: retries}";
const CHILD: &str = "nodes: [{name: helper, type: implementer}]";

fn shop() -> Workshop {
    let shop = Workshop::new(WORKFLOW);
    shop.recipe("step", CHILD);
    shop.file("twice.sh", "grep -qs 'round 2' rounds.txt");
    shop.agent("worker:*) echo round $MINI_ORK_ROUND >>rounds.txt ;;");
    shop
}

/// What a run must come to, however it got there.
fn outcome(shop: &Workshop, report: &Value) -> (Value, Value, String) {
    let branch = report["branch"].as_str().unwrap_or_else(|| panic!("{}", gates(report)));
    (
        report["status"].clone(),
        report["verdict"].clone(),
        shop.project.git(&["rev-parse", &format!("{branch}^{{tree}}")]),
    )
}

/// The agents that have a checkpoint, as the trace names them.
fn finished(shop: &Workshop) -> Vec<String> {
    let runs = shop.json(&["runs"]).1["runs"].as_array().cloned().unwrap_or_default();
    let shown =
        runs.iter().map(|run| shop.json(&["show", run["run_id"].as_str().expect("an id")]).1);
    let checkpoints =
        shown.flat_map(|run| run["checkpoints"].as_array().cloned().unwrap_or_default());
    checkpoints
        .map(|it| format!("{}:{}", it["name"].as_str().expect("a name"), it["round"]))
        .collect()
}

/// After a kill. One that came before the run was recorded has started nothing, so the user starts again.
fn assert_recovers(shop: &Workshop, expected: &(Value, Value, String), when: &str) {
    let (finished, id) = (finished(shop), shop.find_id());
    let before = shop.trace().len();
    let args = id
        .as_ref()
        .map_or(["run", "own", "../kickoff.md", "--json"], |id| ["run", "--resume", id, "--json"]);
    let ran = shop.cli(&args);

    assert_eq!(ran.code, 0, "killed {when}: {}", ran.stderr);
    assert_eq!(&outcome(shop, &ran.json()), expected, "killed {when}");
    assert!(
        id.is_some() || before == 0,
        "killed {when}: an agent ran for a run that was not recorded"
    );
    let again: Vec<_> =
        shop.trace().into_iter().skip(before).filter(|node| finished.contains(node)).collect();
    assert_eq!(again, [""; 0], "killed {when}: {}", ran.stderr);
    let rerun = ran.stderr.lines().filter_map(|line| line.strip_prefix(['✓', '✗'])).map(|line| {
        let round = if line.contains("(round 2)") { 2 } else { 1 };
        format!("{}:{round}", line.split_whitespace().next().unwrap_or_default())
    });
    assert_eq!(
        rerun.filter(|node| finished.contains(node) && node != "scope:1").collect::<Vec<_>>(),
        [""; 0],
        "killed {when}"
    );
    assert_eq!(shop.branches(), "mini-ork/[run]", "killed {when}");
}

fn build_killer(dir: &Path) -> PathBuf {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stand-ins/kill_at_sync.rs");
    let built = Ran::of(
        Command::new("rustc")
            .args(["--edition=2024", "--crate-type=cdylib", "--out-dir"])
            .args([dir, &source]),
    );
    assert_eq!(built.code, 0, "{}", built.stderr);
    dir.join("libkill_at_sync.so")
}

#[test]
fn a_run_survives_a_kill_at_every_commit_point() {
    let reference = shop();
    let (expected, killer) =
        (outcome(&reference, &reference.run().1), build_killer(&reference.project.outside("")));
    assert_eq!(reference.trace().iter().filter(|node| node.starts_with("worker")).count(), 2);
    for point in 1.. {
        let shop = shop();
        let mut run = shop.command(&["run", "own", "../kickoff.md"]);
        let status = run
            .env("LD_PRELOAD", &killer)
            .env("KILL_AT_SYNC", point.to_string())
            .output()
            .unwrap()
            .status;
        if status.success() {
            assert!(point > 40, "only {point} commit points were seen");
            break;
        }
        assert_eq!(status.code(), None, "it must have been killed at {point}");
        assert_recovers(&shop, &expected, &format!("at commit point {point}"));
    }
}

#[test]
fn the_lock_files_that_a_kill_leaves_do_not_stop_the_resume() {
    let shop = shop();
    shop.file("task_class.yaml", "risk_class: high");
    assert_eq!(shop.run().0, 4);
    let cache = std::fs::read_dir(shop.project.outside("home/cache")).unwrap().next().unwrap();
    let branches = shop.project.dir.join(".git/refs/heads/mini-ork");
    std::fs::create_dir_all(&branches).unwrap();
    for lock in [
        cache.unwrap().path().join("bases.git/config.lock"),
        shop.evidence("workspace/system/objects.git/config.lock"),
        branches.join(format!("{}.lock", shop.id())),
    ] {
        std::fs::write(lock, "").unwrap();
    }

    let (approved, next) = (shop.cli(&["approve", &shop.id()]), shop.run());

    assert_eq!((approved.code, next.0), (0, 4), "{}", approved.stderr);
}

#[test]
#[ignore = "takes minutes; `make test-kills` runs it"]
fn a_run_survives_a_kill_at_two_hundred_random_moments() {
    let (reference, start) = (shop(), Instant::now());
    let report = reference.run().1;
    let (mut span, expected) = (start.elapsed(), outcome(&reference, &report));
    let (mut seed, mut kills) = (0x5EED_u64, 0);
    while kills < 200 {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let moment =
            span.mul_f64(f64::from(u32::try_from(seed >> 32).unwrap()) / f64::from(u32::MAX));
        let shop = shop();
        let mut run = shop
            .command(&["run", "own", "../kickoff.md"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(moment);
        run.kill().unwrap();
        if run.wait().unwrap().success() {
            span = span.min(moment + Duration::from_millis(50));
            continue;
        }
        kills += 1;
        assert_recovers(&shop, &expected, &format!("after {moment:?}"));
    }
}
