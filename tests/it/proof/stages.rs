//! Runs that share the machine, and runs that must be kept from each other.

use mini_ork::config::Isolation;
use mini_ork::verdict::Outcome;
use mini_ork::verdict::Verdict::{Proven, Refuted};

use super::Case;
use super::python::{BUGGY, FIX, FIXED, TEST, library, tests};

/// Long enough for a second stage to be worth its copying.
const SLOW_TEST: (&str, &str) = (
    "test_slow.py",
    "import time, unittest\nclass T(unittest.TestCase):\n  def test(self): time.sleep(0.3)\n",
);

/// Whether a witness that first does `prelude` was run in two worktrees. It is run 8 times on each
/// side in any case.
async fn uses_two_stages(case: Case, prelude: &str) -> bool {
    case.project.commit(&[SLOW_TEST]);
    let body = format!(
        "import os, socket, time\n{prelude}\nprint('stage', os.lstat('.').st_ino, 'gives', calc.mean([4, 5]), '.')\nassert calc.mean([4, 5]) == 4.5"
    );
    let judged = case.judge(&[FIX, ("test_new.py", &tests(&body))]).await;
    judged.is(Proven, "");
    assert_eq!([judged.runs_printing("gives 4 ."), judged.runs_printing("gives 4.5 .")], [8, 8]);
    let stages =
        judged.log.lines().filter_map(|line| line.split_once("stage ")?.1.split_once(" gives"));
    let stages_differ = |(first, _): (&str, &str)| stages.clone().any(|(other, _)| other != first);
    stages.clone().next().is_some_and(stages_differ)
}

#[tokio::test(flavor = "multi_thread")]
async fn both_sides_of_a_witness_run_at_once_even_on_one_port() {
    let listen = "server = socket.create_server(('127.0.0.1', 8123))";
    let has_cores = std::thread::available_parallelism().unwrap().get() > 1;
    assert_eq!(uses_two_stages(library(), listen).await, has_cores);
}

#[tokio::test(flavor = "multi_thread")]
async fn tests_that_watch_the_clock_or_have_no_sandbox_run_one_at_a_time() {
    assert!(!uses_two_stages(library(), "time.monotonic()").await);
    let mut unconfined = library();
    unconfined.safety.sandbox = Isolation::None;
    assert!(!uses_two_stages(unconfined, "").await);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_change_leaves_behind_cannot_make_its_break_look_old() {
    let settings = "import os\nSAVED = os.path.expanduser('~/.calc')\n";
    let double = |source: &str| {
        settings.to_owned() + &source.replace("n * 2", "n * (3 if os.path.exists(SAVED) else 2)")
    };
    let case = library();
    case.project.commit(&[("calc.py", &double(BUGGY))]);
    let saving = double(FIXED) + "open(SAVED, 'w').close()\n";
    case.judge(&[("calc.py", &saving), TEST]).await.is(Refuted, "test_double");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_hangs_on_the_old_source_is_a_witness() {
    let waits = |bound| {
        format!(
            "import time\ndef settle(n):\n    while n {bound} 0:\n        time.sleep(0.001)\n        n -= 2\n    return n\n"
        )
    };
    let case = Case::new(&[
        ("calc.py", &waits("!=")),
        ("test_a.py", &tests("assert calc.settle(2) == 0")),
    ]);
    let test = tests("assert calc.settle(3) == -1");
    let judged = case.judge(&[("calc.py", &waits(">")), ("test_new.py", &test)]).await;
    assert!(judged.is(Proven, "").notes().contains("does not finish on the old source"));
    assert_eq!(judged.runs_printing("stopped at the time limit"), 1 + 8);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_cannot_become_a_witness_by_telling_the_stages_apart() {
    for place in [".git", "__pycache__"] {
        // An old test leaves the mark, once the new one has run.
        let marks = format!(
            "import os\nif os.path.exists('ran'): os.makedirs('{place}/mark', 0o777, True)"
        );
        let unmarked =
            format!("import os\nos.mkdir('ran')\nassert not os.path.exists('{place}/mark')");
        let case = library();
        case.project.commit(&[SLOW_TEST, ("test_z.py", &tests(&marks))]);
        let harmless = BUGGY.replace("n * 2", "2 * n");
        let judged =
            case.judge(&[("calc.py", &harmless), ("test_new.py", &tests(&unmarked))]).await;
        assert_ne!(judged.gate.outcome, Outcome::Proves, "{place}");
    }
}
