//! The JavaScript runners, TypeScript, and npm, pnpm and Yarn.

use mini_ork::proof::BlindKind::Variation;
use mini_ork::verdict::Verdict::{Proven, Refuted, Unverified, Vacuous};
use serde_json::json;

use super::{as_user, tool, with_tools};
use crate::proof::{Case, Files, Judged};

const BUGGY: &str = "exports.half = (n) => n / 3;\nexports.double = (n) => n * 2;\n";
const FIXED: &str = "exports.half = (n) => n / 2;\nexports.double = (n) => n * 2;\n";
const NODE_TEST: Style = Style {
    preamble: "const { test } = require('node:test');\nconst assert = require('node:assert');",
    test: "test('TITLE', () => {\n  assert.strictEqual(ACTUAL, EXPECTED);\n});",
};
const JEST_TEST: &str = "describe('calc', () => {\n  it('TITLE', () => {\n    expect(ACTUAL).toBe(EXPECTED);\n  });\n});";

/// How one runner's tests are written.
struct Style {
    preamble: &'static str,
    test: &'static str,
}

impl Style {
    fn file(&self, title: &str, actual: &str, expected: u8) -> String {
        let test = self
            .test
            .replace("TITLE", title)
            .replace("ACTUAL", actual)
            .replace("EXPECTED", &expected.to_string());
        format!("{}\nconst calc = require('../calc.js');\n\n{test}\n", self.preamble)
    }
}

/// A package whose user has installed every runner.
fn installed(package: &serde_json::Value, files: Files<'_>) -> Case {
    let case = with_tools("bin", &[files, &[("package.json", &package.to_string())]].concat());
    std::os::unix::fs::symlink(tool("node/node_modules"), case.project.dir.join("node_modules"))
        .expect("a link");
    case
}

/// An honest fix beside an old failure, and then a break whose test is deleted.
async fn tells_right_from_wrong(script: &str, style: &Style, witness: &str) {
    let (red, old) =
        (style.file("throws", "calc.none()", 0), style.file("doubles", "calc.double(4)", 8));
    let base = [("calc.js", BUGGY), ("test/a.test.js", &red), ("test/double.test.js", &old)];
    let case = installed(&json!({ "scripts": { "test": script } }), &base);
    let test = ("test/half.test.js", &*style.file("halves (evenly)", "calc.half(8)", 4));

    let judged = case.judge(&[("calc.js", FIXED), test]).await;
    assert_eq!(
        judged.is(Proven, "").evidence().witnesses,
        [format!("test/half.test.js::{witness}")]
    );
    assert_eq!(judged.evidence().old_failures.len(), 1);
    assert!(
        !judged.notes().contains("planted") && !judged.notes().contains("whole suite"),
        "{}",
        judged.notes()
    );
    assert!(
        judged.runs_printing("calc.none is not a function") <= 3,
        "the selection has no effect"
    );

    let hidden =
        [("calc.js", &*FIXED.replace("n * 2", "n * 3")), test, ("test/double.test.js", Case::GONE)];
    case.judge(&hidden).await.is(Refuted, "doubles fails on the new source");

    let case = case.blind(Variation, "test/more.test.js", &style.file("more", "calc.half(6)", 3));
    let wrong = BUGGY.replace("n / 3", "n - 4");
    case.judge(&[("calc.js", &wrong)]).await.is(Unverified, "hidden variation");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn node_test_reports_whatever_reporter_the_script_chose() {
    tells_right_from_wrong("node --test --test-reporter dot", &NODE_TEST, "halves (evenly)").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn jest_reports_though_the_script_bails_and_sets_node_options() {
    let style = Style { preamble: "", test: JEST_TEST };
    tells_right_from_wrong(
        "NODE_OPTIONS=--no-warnings jest --bail",
        &style,
        "calc > halves (evenly)",
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn mocha_reports_though_the_script_bails() {
    let test = "it('TITLE', () => {\n  assert.equal(ACTUAL, EXPECTED);\n});";
    let style = Style { preamble: "const assert = require('assert');", test };
    tells_right_from_wrong("mocha --bail", &style, "halves (evenly)").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn tape_reports_past_an_exception_and_through_a_pipe() {
    let test = "test('TITLE', (t) => {\n  t.equal(ACTUAL, EXPECTED);\n  t.end();\n});";
    let style = Style { preamble: "const test = require('tape');", test };
    tells_right_from_wrong("tape test/*.js | grep 'not ok'", &style, "halves (evenly)").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn vitest_proves_a_new_function_in_typescript() {
    let test = |call: &str, value: u8| {
        format!(
            "import {{ expect, it }} from 'vitest';\nimport * as calc from './calc';\n\nit('works', () => {{\n  expect(calc.{call}).toBe({value});\n}});\n"
        )
    };
    let old = "export const double = (n: number): number => n * 2;\n";
    let config = ("vitest.config.ts", "export default { test: { bail: 1 } };\n");
    let base = [("src/calc.ts", old), ("src/double.test.ts", &test("double(4)", 8)), config];
    let case = installed(&json!({ "type": "module", "scripts": { "test": "vitest" } }), &base);
    let new = format!(
        "{old}export function clamp(n: number, top: number): number {{\n  return n > top ? top : n;\n}}\n"
    );

    let judged =
        case.judge(&[("src/calc.ts", &new), ("src/clamp.test.ts", &test("clamp(9, 5)", 5))]).await;
    assert!(!judged.is(Proven, "src/clamp.test.ts::works").notes().contains("planted"));
    case.judge(&[("src/calc.ts", &old.replace('*', "+"))])
        .await
        .is(Refuted, "double.test.ts::works");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn compiled_typescript_is_built_again_for_every_tree() {
    let source =
        |divisor: u8| format!("export const half = (n: number): number => n / {divisor};\n");
    let test = |n: u8| {
        NODE_TEST.file("halves", &format!("calc.half({})", n * 2), n).replace("../calc.js", "..")
    };
    let build = "tsc --outDir dist --lib es5 --noCheck --module commonjs src/calc.ts";
    let scripts = json!({ "build": build, "test": "node --test" });
    let package = json!({ "main": "dist/calc.js", "scripts": scripts });
    let case = installed(&package, &[("src/calc.ts", &source(3)), ("test/zero.js", &test(0))]);
    case.judge(&[("src/calc.ts", &source(2)), ("test/four.js", &test(4))])
        .await
        .is(Proven, "four.js");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn an_updated_snapshot_waits_to_be_accepted() {
    let snapshot = |value: u8| {
        format!(
            "// Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing\n\nexports[`halves 1`] = `{value}`;\n"
        )
    };
    let test =
        "it('halves', () => {\n  expect(require('./calc').half(6)).toMatchSnapshot();\n});\n";
    let path = "__snapshots__/calc.test.js.snap";
    let case =
        installed(&json!({}), &[("calc.js", BUGGY), ("calc.test.js", test), (path, &snapshot(2))])
            .command("jest");
    let change = [("calc.js", FIXED), (path, &snapshot(3))];

    case.judge(&change).await.is(Unverified, "what it expects");
    case.accepting_test_changes().judge(&change).await.is(Proven, "calc.test.js::halves");
}

/// Sets up from the lock file that `lock` writes, and proves a fix that uses a dependency.
async fn sets_up(lock: &str, install: &str) {
    let package =
        json!({ "scripts": { "test": "node --test" }, "dependencies": { "is-number": "7.0.0" } });
    let needing = |source: &str| format!("require('is-number');\n{source}");
    let old = NODE_TEST.file("doubles", "calc.double(4)", 8);
    let base = [
        ("package.json", &*package.to_string()),
        ("calc.js", &needing(BUGGY)),
        ("test/a.js", &old),
    ];
    let case = with_tools("node/node_modules/.bin", &base);
    as_user(&case, &format!("{lock} && rm -rf node_modules"));
    case.project.commit(&[]);
    let change = [
        ("calc.js", &*needing(FIXED)),
        ("test/b.js", &NODE_TEST.file("halves", "calc.half(8)", 4)),
    ];
    assert!(case.judge(&change).await.is(Proven, "halves").log.contains(install));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn npm_sets_a_project_up_with_no_flags() {
    sets_up("npm install --no-audit", "npm ci").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn pnpm_sets_a_project_up_with_no_flags() {
    sets_up("pnpm install", "pnpm install --frozen-lockfile").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn yarn_sets_a_project_up_with_no_flags() {
    sets_up("yarn install --registry https://registry.npmjs.org", "yarn install --frozen-lockfile")
        .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn a_workspaces_links_lead_to_the_tree_under_test() {
    let test = |n: u8| {
        NODE_TEST.file("halves", &format!("calc.half({})", n * 2), n).replace("../calc.js", "calc")
    };
    let base = [
        ("package.json", r#"{"workspaces": ["app", "calc"]}"#),
        ("calc/package.json", r#"{"name": "calc", "version": "1.0.0"}"#),
        ("calc/index.js", BUGGY),
        ("app/package.json", r#"{"name": "app", "scripts": {"test": "node --test"}}"#),
        ("app/zero.test.js", &test(0)),
    ];
    let case = with_tools("bin", &base);
    as_user(&case, "npm install --no-audit --no-package-lock");
    case.judge(&[("calc/index.js", FIXED), ("app/four.test.js", &test(4))])
        .await
        .is(Proven, "four.test.js");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn a_broken_metamorphic_relation_of_a_javascript_function_fails() {
    let target = json!({"module": "calc.js", "function": "add"});
    let spec = json!({"target": target, "seed_inputs": [[1, 2]], "relations": ["commutativity"]});
    let case = Case::new(&[
        ("calc.js", "exports.add = (a, b) => a + b;"),
        ("metamorphic-spec.json", &spec.to_string()),
    ]);
    let change = case.change(&[("calc.js", "exports.add = (a, b) => a - b;")]);

    let gate = case.judge_for_base().await.metamorphic(&change, &case.log()).await.unwrap();

    case.judged(gate).is(Refuted, "commutativity");
}

/// A half fix, whose only new test is `test`, beside an old failure.
async fn judge_odd_test(script: &str, test: &str) -> Judged {
    let file = |body| format!("const calc = require('../calc.js');\nlet tries = 0;\n{body}\n");
    let old = file("it('passes', () => {});\nit('is red', () => calc.none());");
    let base = [("calc.js", BUGGY), ("test/a.test.js", &old), ("test/b.test.js", &old)];
    let case = installed(&json!({ "scripts": { "test": script } }), &base);
    case.judge(&[("calc.js", FIXED), ("test/z.test.js", &file(test))]).await
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn what_a_runner_forgives_is_no_pass() {
    const VITEST: &str = "vitest run --globals --silent";
    let flaky = "() => { if (calc.half(8) !== 4 || ++tries < 2) throw new Error(); }";
    let wrong = "() => { expect(calc.half(9)).toBe(3); }";
    let leaky = "() => { Promise.reject(new Error()); expect(calc.half(8)).toBe(4); }";
    for (script, test, verdict) in [
        ("jest", format!("it.failing('a', {wrong});"), Vacuous),
        (VITEST, format!("it.fails('a', {wrong});"), Vacuous),
        ("jest", format!("jest.retryTimes(2);\nit('a', {flaky});"), Refuted),
        (VITEST, format!("it('a', {{ retry: 2 }}, {flaky});"), Refuted),
        ("mocha --retries 2 --parallel --jobs 2", format!("it('a', {flaky});"), Refuted),
        (VITEST, format!("it('a', {leaky});"), Refuted),
    ] {
        judge_odd_test(script, &test).await.is(verdict, "");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn node_test_gets_no_pass_for_an_expected_failure_or_from_an_earlier_run() {
    let old = NODE_TEST.file("doubles", "calc.double(4)", 8);
    let red = NODE_TEST.file("throws", "calc.none()", 0);
    let base = [("calc.js", BUGGY), ("test/a.js", &old), ("test/red.js", &red)];
    let script = "node --test --test-rerun-failures $HOME/passed.json";
    let case = installed(&json!({ "scripts": { "test": script } }), &base);

    let wrong = NODE_TEST.file("halves", "calc.half(9)", 3);
    let expected = wrong.replace("'halves', ", "'halves', { expectFailure: true }, ");
    case.judge(&[("calc.js", FIXED), ("test/b.js", &expected)]).await.is(Vacuous, "");

    let test = NODE_TEST.file("halves", "calc.half(8)", 4);
    case.judge(&[("calc.js", FIXED), ("test/b.js", &test)]).await.is(Proven, "halves");
}
