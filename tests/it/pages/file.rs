//! `mini-ork show RUN --html`

use insta::assert_snapshot;

use crate::support::Workshop;

#[test]
fn a_huge_patch_and_a_huge_log_make_a_small_file_that_needs_nothing_else() {
    let shop = Workshop::new(
        "nodes: [{name: a, type: implementer}, {name: b, type: verifier, verifier_ref: loud.sh}]",
    );
    shop.agent(
        "a:*) echo done >state.txt; seq 50000 >'0 long.txt'; seq -s, 50000 >0wide.txt; printf '\\0\\1' >0.bin; : >'0 empty'
              for n in $(seq 400); do echo $n >f$n; done ;;",
    );
    shop.file(
        "loud.sh",
        "printf '\\033[31mfirst\\n'; seq 200000; echo last; grep -q done state.txt\n",
    );
    assert_eq!(shop.run().0, 0);

    let page = shop.cli(&["show", &shop.id(), "--html"]).stdout;

    assert!(page.len() < 400_000, "{}", page.len());
    for part in [
        "PROVEN",
        "49,701 more lines",
        "105 more files",
        "added binary",
        "\nfirst\n",
        "\nlast\n",
        "two ends of",
    ] {
        assert!(page.contains(part), "{part} is not in {page}");
    }
    assert!(page.contains("http-equiv=\"Content-Security-Policy\""));
    assert!(!page.contains("<script") && !page.contains("<a ") && !page.contains(" src="));
    assert_eq!(
        shop.cli(&["show", &shop.id(), "--html", "-o", "../run.html"]).stdout,
        "../run.html\n"
    );
    assert_eq!(
        std::fs::read_to_string(shop.project.outside("run.html")).unwrap().trim(),
        page.trim()
    );
    assert_snapshot!(shop.cli(&["show", &shop.id(), "--html", "-o", "no/such"]).refusal(), @"error: cannot write no/such: No such file or directory (os error 2)");
}
