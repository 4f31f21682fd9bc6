//! Runners behind other commands, and those known only by a format or an exit code.

use mini_ork::verdict::Verdict::{Proven, Refuted, Unverified, Vacuous};

use super::Case;
use super::python::{BASE, BUGGY, FIX, FIXED, TEST};

const SHELL_BUGGY: (&str, &str) = ("lib.sh", "half() {\n    echo $(($1 / 3))\n}\n");
const SHELL_FIX: (&str, &str) = ("lib.sh", "half() {\n    echo $(($1 / 2))\n}\n");

#[tokio::test(flavor = "multi_thread")]
async fn unittest_reports_behind_make_and_env_with_an_import_path_of_their_own() {
    let makefile = ("Makefile", "check:\n\tenv PYTHONPATH=lib python3 -m unittest -f\n");
    let case = Case::new(&[("lib/calc.py", BUGGY), BASE[1], makefile]);
    case.judge(&[("lib/calc.py", FIXED), TEST]).await.is(Proven, "test_new.py::Test::test_it");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_src_layout_is_tested_and_not_the_copy_that_is_installed() {
    let case = Case::new(&[("src/calc.py", BUGGY), ("tests/test_calc.py", BASE[1].1)]);
    let installed = case.project.write_outside("site/calc.py", BUGGY);
    let mut case =
        case.settings(format!("env: {{PYTHONPATH: {}}}", installed.parent().unwrap().display()));
    case.safety.allowed_paths.push(installed);
    case.judge(&[("src/calc.py", FIXED), ("tests/test_new.py", TEST.1)]).await.is(Proven, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn tap_from_any_program_names_its_tests() {
    let script = |cases: &str| {
        format!(
            r#". ./lib.sh; n=0
            for pair in {cases}; do
                n=$((n + 1))
                [ "$(half ${{pair%:*}})" = "${{pair#*:}}" ] || printf 'not '
                echo "ok $n - halves $pair"
            done; echo "1..$n""#
        )
    };
    let case = Case::new(&[SHELL_BUGGY, ("check.sh", &script("0:0"))]).command("sh check.sh");
    let test = ("check.sh", &*script("0:0 8:4"));
    case.judge(&[SHELL_FIX, test]).await.is(Proven, "halves 8:4");
    case.judge(&[test]).await.is(Refuted, "halves 8:4");
}

#[tokio::test(flavor = "multi_thread")]
async fn junit_xml_is_read_if_the_command_wrote_it() {
    let script = r#". ./lib.sh; mkdir -p out; [ "$(half 8)" = 4 ] || failure='<failure message="not 4"/>'
        echo "<testsuite><testcase classname='Half' name='of8'>$failure</testcase></testsuite>" >out/r.xml"#;
    let forged = ("report.xml", "<testsuite><testcase name='forged'/></testsuite>");
    let case = Case::new(&[SHELL_BUGGY, ("check.sh", script)]).command("sh check.sh");
    assert_eq!(
        case.judge(&[SHELL_FIX, forged]).await.is(Proven, "").evidence().witnesses,
        ["Half::of8"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unknown_runner_is_judged_by_its_exit_code_and_the_verdict_says_so() {
    let old = "set -e; . ./lib.sh; [ $(half 0) = 0 ]\n";
    let case = Case::new(&[SHELL_BUGGY, ("ci/check.sh", old)]).command("sh ci/check.sh");
    let test = ("ci/check.sh", &*format!("{old}[ $(half 8) = 4 ]\n"));

    assert!(case.judge(&[SHELL_FIX, test]).await.is(Proven, "").notes().contains("exit code"));
    case.judge(&[test]).await.is(Refuted, "the test command fails");
    case.judge(&[SHELL_FIX]).await.is(Vacuous, "no test fails");
    let leaves = ("lib.sh", &*format!("{}exit 0\n", SHELL_BUGGY.1));
    case.judge(&[leaves, test]).await.is(Unverified, "can end the process");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_script_that_the_command_names_is_harness_and_never_a_fix() {
    let case = Case::new(&[BASE[0], ("ci.sh", "false\n")]).command("sh ci.sh");
    case.judge(&[("ci.sh", "true\n"), FIX]).await.is(Vacuous, "no test fails");
}
