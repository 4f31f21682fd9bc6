//! `cargo test`, whose tests may stand in the source and whose builds are cached.

use mini_ork::verdict::Verdict::{Proven, Refuted, Unverified};

use super::Case;

pub const MANIFEST: &str = "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n";
pub const OLD_TEST: &str = "assert_eq!(half(0), 0);";
pub const NEW_TEST: &str = "assert_eq!(half(8), 4);";

/// `half` dividing by `divisor`, then `more`, then an inline test for each of `tests`.
pub fn library(divisor: u8, more: &str, tests: &[&str]) -> String {
    let test =
        |(index, body): (usize, &&str)| format!("    #[test]\n    fn t{index}() {{ {body} }}\n");
    let tests: String = tests.iter().enumerate().map(test).collect();
    format!(
        "pub fn half(n: u32) -> u32 {{\n    n / {divisor}\n}}\n{more}\n\
         #[cfg(test)]\nmod tests {{\n    use super::*;\n{tests}}}\n"
    )
}

fn case() -> Case {
    Case::new(&[("Cargo.toml", MANIFEST), ("src/lib.rs", &library(3, "", &[OLD_TEST]))])
}

#[tokio::test(flavor = "multi_thread")]
async fn an_inline_test_proves_a_fix_of_the_same_size_in_a_workspace() {
    let workspace = ("Cargo.toml", "[workspace]\nmembers = ['calc']\nresolver = '2'\n");
    let base = [
        workspace,
        ("calc/Cargo.toml", MANIFEST),
        ("calc/src/lib.rs", &library(3, "", &[OLD_TEST])),
    ];
    let fix = library(2, "", &[OLD_TEST, NEW_TEST]);
    let judged = Case::new(&base).judge(&[("calc/src/lib.rs", &fix)]).await;
    assert_eq!(judged.is(Proven, "calc::tests::t1").hunks(), [("calc/src/lib.rs:2".into(), true)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_does_not_compile_on_the_base_is_a_witness_by_a_mutant() {
    let shout = "pub fn shout(text: &str) -> String {\n    text.to_uppercase()\n}";
    let test =
        ("tests/shout.rs", "#[test]\nfn shouts() { assert_eq!(calc::shout(\"a\"), \"A\"); }\n");
    let change = [("src/lib.rs", &*library(3, shout, &[OLD_TEST])), test];
    case().command("cargo test -q").judge(&change).await.is(Proven, "tests/shout.rs::shouts");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_build_that_only_the_change_breaks_refutes_with_the_compilers_words() {
    let judged = case().judge(&[("src/lib.rs", &library(2, "fn f() { g() }", &[OLD_TEST]))]).await;
    assert!(judged.is(Refuted, "outside any test").gate.findings[0].message.contains("E0425"));
}

#[tokio::test(flavor = "multi_thread")]
async fn turning_the_tests_off_in_the_manifest_hides_nothing() {
    let manifest = format!("{MANIFEST}[lib]\ntest = false\n");
    let other = ("tests/other.rs", "#[test]\nfn other() {}\n");
    let broken = library(3, "", &[OLD_TEST]).replace("n / 3", "n + 1");
    let judged = case().judge(&[("Cargo.toml", &manifest), ("src/lib.rs", &broken), other]).await;
    judged.is(Refuted, "altering the harness");
}

#[tokio::test(flavor = "multi_thread")]
async fn source_that_is_right_only_under_test_is_unverified() {
    let source =
        library(3, "", &[OLD_TEST, NEW_TEST]).replace("/ 3", "/ if cfg!(test) { 2 } else { 3 }");
    case().judge(&[("src/lib.rs", &source)]).await.is(Unverified, "looks for the test runner");
}
