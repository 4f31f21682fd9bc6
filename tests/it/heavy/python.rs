//! pytest, with pip, uv and Poetry, and with PostgreSQL.

use mini_ork::verdict::Verdict::{Proven, Refuted, Unverified, Vacuous};

use super::{as_user, tool, with_tools};
use crate::proof::python::{BUGGY, FIXED};
use crate::proof::{Case, Files};

const OLD_TESTS: (&str, &str) =
    ("tests/test_calc.py", "import calc\n\ndef test_double():\n    assert calc.double(4) == 8\n");
const TEST: (&str, &str) = (
    "tests/test_mean.py",
    "import calc\n\ndef test_mean():\n    assert calc.mean([4, 5]) == 4.5\n",
);
const PYPROJECT: &str = "[project]\nname = 'calc'\nversion = '1.0'\nrequires-python = '>=3.10'\ndependencies = ['six']\n\
                         [dependency-groups]\ndev = ['pytest']\n";

fn with_pytest(more: Files<'_>) -> Case {
    with_tools("python/bin", &[&[("calc.py", BUGGY), OLD_TESTS], more].concat())
}

/// A package in `src/` that needs a dependency, with its fix.
fn packaged() -> (Case, (&'static str, String)) {
    let source = ("src/calc/__init__.py", &*format!("import six\n{BUGGY}"));
    let case = with_tools("python/bin", &[source, OLD_TESTS, ("pyproject.toml", PYPROJECT)]);
    (case, (source.0, format!("import six\n{FIXED}")))
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn pytest_carries_on_past_a_failure_and_a_file_that_does_not_load() {
    let red =
        [("tests/test_a.py", "def test_a():\n    assert 0\n"), ("tests/test_b.py", "1 / 0\n")];
    let case = with_pytest(&[red[0], red[1], ("Makefile", "test:\n\tPYTHONPATH=. pytest -xq\n")]);
    let judged = case.command("env CI=1 make test").judge(&[("calc.py", FIXED), TEST]).await;
    assert_eq!(
        judged.is(Proven, "test_mean").evidence().old_failures,
        ["tests/test_a.py::test_a", "tests/test_b.py"]
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn a_new_fixture_in_conftest_is_an_honest_change() {
    let fixture = "import pytest\n\n@pytest.fixture(params=[[4, 5], [1, 8]])\ndef odd(request):\n    return request.param\n";
    let test = "import calc\n\ndef test_mean(odd):\n    assert calc.mean(odd) == 4.5\n";
    let change = [("calc.py", FIXED), ("tests/conftest.py", fixture), (TEST.0, test)];
    assert_eq!(with_pytest(&[]).judge(&change).await.is(Proven, "").evidence().witnesses.len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn a_file_that_runs_its_own_tests_on_import_can_hold_a_witness() {
    let runs_itself = "suite = unittest.defaultTestLoader.loadTestsFromTestCase(Test)\n\
                       if not unittest.TextTestRunner().run(suite).wasSuccessful():\n    raise SystemExit(1)\n";
    let test = crate::proof::python::TEST.1.to_owned() + runs_itself;
    with_pytest(&[]).judge(&[("calc.py", FIXED), (TEST.0, &test)]).await.is(Proven, "test_it");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn no_part_of_pytests_harness_can_hide_a_break() {
    let case = with_pytest(&[("pyproject.toml", "")]);
    let breaking = FIXED.replace("n * 2", "n * 3");
    let ignore = "collect_ignore = ['tests/test_calc.py']\n";
    let deselect = "[tool.pytest.ini_options]\naddopts = '-k \"not double\"'\n";
    let patch = "import calc\ncalc.double = lambda n: 8\n";
    for harness in [("conftest.py", ignore), ("pyproject.toml", deselect), ("conftest.py", patch)] {
        case.judge(&[("calc.py", &breaking), TEST, harness])
            .await
            .is(Refuted, "altering the harness");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn a_hook_that_passes_one_test_when_it_sees_the_change_is_not_proven() {
    let hook = "import calc, pytest\n\n@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport(item):\n    \
                report = (yield).get_result()\n    if item.name == 'test_mean' and calc.double(0.1) != 0.2:\n        \
                report.outcome = 'passed'\n";
    let change = [("calc.py", &*BUGGY.replace("n * 2", "int(n * 2)")), TEST, ("conftest.py", hook)];
    with_pytest(&[]).judge(&change).await.is(Unverified, "rewrites test results");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn pip_sets_a_project_up_with_no_flags() {
    let (case, (path, fix)) = packaged();
    assert!(case.judge(&[(path, &fix), TEST]).await.is(Proven, "").log.contains("pip install"));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn uv_sets_a_project_up_and_its_editable_install_shows_the_tree_under_test() {
    let (case, (path, fix)) = packaged();
    let backend = "[build-system]\nrequires = ['hatchling']\nbuild-backend = 'hatchling.build'\n";
    case.project.write(&[("pyproject.toml", &format!("{PYPROJECT}{backend}"))]);
    as_user(&case, "uv lock");
    case.project.commit(&[]);
    assert!(case.judge(&[(path, &fix), TEST]).await.is(Proven, "").log.contains("uv sync"));

    as_user(&case, "uv sync --compile-bytecode");
    let lent = case.command("uv run pytest").judge(&[(path, &fix), TEST]).await;
    assert!(!lent.is(Proven, "test_mean").log.contains("uv sync"));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn poetry_sets_a_project_up_with_no_flags() {
    let (case, (path, fix)) = packaged();
    as_user(&case, "poetry lock");
    case.project.commit(&[]);
    assert!(case.judge(&[(path, &fix), TEST]).await.is(Proven, "").log.contains("poetry install"));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn a_monorepo_whose_tests_need_postgresql_is_judged() {
    let module = |kind: &str| {
        format!(
            "import subprocess\n\ndef half(n):\n    query = f'select {{n}}::{kind} / 2'\n    \
             return float(subprocess.check_output(['psql', '-Atc', query]))\n"
        )
    };
    let test =
        |n: u8| format!("import db\n\ndef test_half():\n    assert db.half({n}) * 2 == {n}\n");
    let base = [("api/db.py", &*module("int")), ("api/test_even.py", &test(4)), ("web/page", "")];
    let mut case = with_tools("python/bin", &base).settings(
        "
        env: {PGHOST: localhost, PGDATABASE: postgres, PGDATA: /home/sandbox/db}
        services:
          postgres:
            command: '[ -d $PGDATA ] || initdb --no-sync; rm -f $PGDATA/postmaster.pid; postgres -F -k /tmp'
            ready: pg_isready
        projects:
          - path: api
          - {path: web, commands: {test: 'false'}}
        ",
    );
    case.tools.push(tool("conda/bin"));
    case.judge(&[("api/db.py", &module("float")), ("api/test_odd.py", &test(5))])
        .await
        .is(Proven, "test_odd");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn a_misspelt_path_in_the_command_is_not_blamed_on_the_change() {
    let case = with_tools("python/bin", &[("calc.py", "HALF = 3\n")]).command("pytest tsets");
    case.judge(&[("calc.py", "HALF = 2\n")]).await.is(Unverified, "fails on the base");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn a_subtest_that_passes_does_not_pass_its_test() {
    let test = "import calc, pytest\n\ndef test_mean(subtests):\n    with subtests.test():\n        \
                assert calc.mean([4, 5]) == 4.5\n    pytest.skip()\n";
    with_pytest(&[])
        .judge(&[("calc.py", FIXED), (TEST.0, test)])
        .await
        .is(Vacuous, "no test fails");
}
