//! What a repository's own settings add: variables, services, builds and projects.

use mini_ork::config::RepoSettings;
use mini_ork::verdict::Verdict::{Proven, Refuted, Unverified};

use super::Case;
use super::python::{BASE, BUGGY, FIX, FIXED, TEST, library, tests};

#[tokio::test(flavor = "multi_thread")]
async fn tests_get_the_repositorys_variables_and_wait_for_its_services() {
    let case = library().settings(
        "env: {SIGN: /tmp/up}\nservices: {sign: {command: touch $SIGN; sleep 600, ready: test -e $SIGN}}",
    );
    let test =
        tests("import os\nassert os.path.exists(os.environ['SIGN']) and calc.mean([4, 5]) > 4");
    case.judge(&[FIX, ("test_new.py", &test)]).await.is(Proven, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_service_that_does_not_start_is_named() {
    let case = library().settings("services: {db: {command: 'false', ready: 'false'}}");
    case.judge(&[FIX, TEST]).await.is(Unverified, "the service db did not become ready");
}

#[tokio::test(flavor = "multi_thread")]
async fn build_output_is_renewed_for_every_tree_and_stale_output_is_noticed() {
    let test = |text: &str| text.replace("import unittest, calc", "import unittest, built as calc");
    let case = || Case::new(&[BASE[0], ("test_calc.py", &test(BASE[1].1))]);
    let change = [FIX, ("test_new.py", &test(TEST.1))];

    case().settings("commands: {build: cp calc.py built.py}").judge(&change).await.is(Proven, "");
    let once = case().settings("commands: {setup: cp calc.py built.py}");
    once.judge(&change).await.is(Unverified, "do not load the source");
}

#[tokio::test(flavor = "multi_thread")]
async fn setup_runs_again_for_a_change_that_adds_a_dependency() {
    let setup = "commands: {setup: 'mkdir vendor; for m in $(cat requirements.txt); do touch vendor/$m.py; done'}";
    let case = Case::new(&[BASE[0], BASE[1], ("requirements.txt", "")]).settings(setup);
    let source = format!("import vendor.exact\n{FIXED}");
    case.judge(&[("calc.py", &source), ("requirements.txt", "exact\n"), TEST]).await.is(Proven, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_projects_that_a_change_affects_are_run() {
    let base =
        [("api/calc.py", BUGGY), ("api/test_calc.py", BASE[1].1), ("web/page", ""), ("shared", "")];
    let case = Case::new(&base).settings(
        "projects: [{path: api/}, {path: web, commands: {test: 'echo web ran; test ! -s ../shared'}}]",
    );
    let (fix, test) = (("api/calc.py", FIXED), ("api/test_new.py", TEST.1));

    assert_eq!(
        case.judge(&[fix, test]).await.is(Proven, "api/test_new.py").runs_printing("web ran"),
        0
    );
    case.judge(&[fix, test, ("shared", "x")]).await.is(Refuted, "web: the test command");
}

#[test]
fn a_project_cannot_lie_outside_the_repository() {
    let error =
        RepoSettings::parse("f.yml", "projects: [{path: ../up}]", &mut Vec::new()).unwrap_err();
    assert!(error.to_string().contains("f.yml: projects: `../up` is outside"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dependency_folder_that_the_checked_out_change_commits_is_not_lent() {
    let case = library().command("ls vendor; python3 -m unittest");
    let change = case.change(&[FIX, TEST]);
    let private = case.project.write_outside("private/the-hosts-own-file", "");
    std::os::unix::fs::symlink(private.parent().unwrap(), case.project.dir.join("vendor")).unwrap();
    let runs_seeing_it = async || {
        let gate = case.judge_for_base().await.tests(&change, &case.log()).await.unwrap();
        case.judged(gate).runs_printing("the-hosts-own-file")
    };

    assert!(runs_seeing_it().await > 0);
    case.project.git(&["add", "vendor"]);
    assert_eq!(runs_seeing_it().await, 0);
}
