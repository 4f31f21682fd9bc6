//! nextest, and crates from the registry.

use mini_ork::verdict::Verdict::{Proven, Refuted};

use super::{tool, with_tools};
use crate::proof::rust::{MANIFEST, NEW_TEST, OLD_TEST, library};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn nextest_reports_each_test() {
    tool("bin/cargo-nextest");
    let base = [("Cargo.toml", MANIFEST), ("src/lib.rs", &library(3, "", &[OLD_TEST]))];
    let case = with_tools("bin", &base).command("cargo nextest run");

    let judged = case.judge(&[("src/lib.rs", &library(2, "", &[OLD_TEST, NEW_TEST]))]).await;
    assert!(!judged.is(Proven, "calc::tests::t1").notes().contains("planted"));
    let judged = case.judge(&[("src/lib.rs", &library(3, "", &[OLD_TEST, NEW_TEST]))]).await;
    assert!(judged.is(Refuted, "calc::tests::t1").gate.findings[0].message.contains("left: 2"));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn a_crate_that_the_change_adds_is_fetched_and_its_example_is_a_witness() {
    let case = with_tools(
        "bin",
        &[("Cargo.toml", MANIFEST), ("src/lib.rs", &library(3, "", &[OLD_TEST]))],
    );
    let show = "/// ```\n/// assert_eq!(calc::show(7), \"7\");\n/// ```\n\
                pub fn show(n: u32) -> String {\n    itoa::Buffer::new().format(n).into()\n}";
    let manifest = format!("{MANIFEST}[dependencies]\nitoa = '1'\n");
    let change = [("Cargo.toml", &*manifest), ("src/lib.rs", &library(3, show, &[OLD_TEST]))];
    case.judge(&change).await.is(Proven, "src/lib.rs::show[doc]");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the tools that `make test-all` installs"]
async fn a_warm_build_cache_is_used_and_never_runs_an_earlier_trees_code() {
    // Only a slow build is worth caching.
    let slow = "fn main() { println!(\"cargo::rerun-if-changed=Cargo.toml\"); std::thread::sleep(std::time::Duration::from_secs(5)); }";
    let manifest = format!("{MANIFEST}[dependencies]\nitoa = '1'\n");
    let base = [
        ("Cargo.toml", &*manifest),
        ("build.rs", slow),
        ("src/lib.rs", &library(3, "", &[OLD_TEST])),
    ];
    let case = with_tools("bin", &base);
    let with_divisor = |divisor| library(divisor, "", &[OLD_TEST, NEW_TEST]);

    let cold = case.judge(&[("src/lib.rs", &with_divisor(2))]).await;
    let warm = case.judge(&[("src/lib.rs", &with_divisor(3))]).await;

    assert_eq!(cold.is(Proven, "calc::tests::t1").runs_printing("Compiling itoa"), 1);
    assert_eq!(
        warm.is(Refuted, "calc::tests::t1").runs_printing("Compiling itoa"),
        0,
        "{}",
        warm.log
    );
}
