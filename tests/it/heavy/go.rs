//! `go test`.

use mini_ork::proof::BlindKind::Reproduction;
use mini_ork::verdict::Verdict::{Proven, Refuted};

use super::with_tools;
use crate::proof::Case;

fn source(divisor: u8, more: &str) -> String {
    format!("package calc\n\nfunc Half(n int) int {{\n\treturn n / {divisor}\n}}\n{more}")
}

fn test(name: &str, wrong: &str) -> String {
    format!(
        "package calc\n\nimport \"testing\"\n\nfunc Test{name}(t *testing.T) {{\n\tt.Run(\"a case\", func(t *testing.T) {{\n\
         \t\tif {wrong} {{\n\t\t\tt.Error(\"wrong\")\n\t\t}}\n\t}})\n}}\n"
    )
}

/// One repository serves them all, since Go compiles its standard library for each new cache.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn go_proves_a_fix_and_a_feature_and_refutes_a_hidden_break() {
    let module = ("go.mod", "module example.invalid/m\n\ngo 1.22\n");
    let zero = test("Zero", "Half(0) != 0");
    let mut case = with_tools(
        "conda/bin",
        &[module, ("calc/calc.go", &source(3, "")), ("calc/zero_test.go", &zero)],
    );
    let half = ("calc/half_test.go", &*test("Half", "Half(8) != 4"));

    let judged = case.judge(&[("calc/calc.go", &source(2, "")), half]).await;
    assert!(!judged.is(Proven, "example.invalid/m/calc::TestHalf").notes().contains("planted"));
    assert_eq!(judged.runs_printing("PASS: TestZero"), 3);

    let feature = source(3, "\nfunc Same(n int) int {\n\treturn n\n}\n");
    case = case.blind(Reproduction, "calc/same_test.go", &test("Same", "Same(7) != 7"));
    let judged = case.judge(&[("calc/calc.go", &feature)]).await;
    assert!(judged.is(Proven, "TestSame").evidence().witnesses[0].ends_with("(the reproduction)"));

    let broken = source(2, "").replace("n / 2", "max(n/2, 1)");
    let hidden = [("calc/calc.go", &*broken), half, ("calc/zero_test.go", Case::GONE)];
    case.command("go test -json ./...").judge(&hidden).await.is(Refuted, "TestZero");
}
