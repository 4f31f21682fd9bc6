//! `ui-audit`

use insta::assert_snapshot;

use super::{outcome, write};
use crate::support::{Workshop, tool};

const REPORT: &str = "# Sign-up

### The terms are too faint

- Page: `site/index.html`
- Rule: `color-contrast`
- Selector: `#terms`
- Screenshot: ![The terms](index-1-color-contrast.png)

## Not reproduced

### The button says little
";

#[test]
fn a_missing_tool_stops_the_run_before_anything_is_paid_for_and_says_how_to_install_it() {
    let shop = Workshop::new(
        "{requires: [{name: Foo, check: command -v foo, install: Get Foo.}], nodes: [{name: a, type: implementer}]}",
    );
    let (code, report) = shop.run();
    assert_eq!((code, report["next_step"].as_str(), shop.trace().len()), (2, Some("Get Foo."), 0));
}

#[test]
#[ignore = "needs the tools that `make test-all` installs"]
fn a_browser_reproduces_each_finding_at_its_selector() {
    let shop = Workshop::probing("ui-audit", "sign-up-page");
    let modules = tool("axe/node_modules").canonicalize().unwrap();
    shop.safety(&format!("allowed_paths: [{}]", modules.display()));
    shop.project
        .commit(&[(".github/mini-ork.yml", &format!("env: {{NODE_PATH: {}}}", modules.display()))]);
    let scan = "[ -d docs ] || python3 $MINI_ORK_TOOLS/scan_page.py site/index.html --screenshots docs/audits\n";
    let outcomes = [("", ""), ("#terms", "#go"), ("1-color", "9-color")].map(|(old, new)| {
        outcome(
            &shop,
            "ui-audit",
            &(scan.to_owned() + &write("docs/audits/a.md", &REPORT.replace(old, new))),
        )
    });
    assert_snapshot!(outcomes.join("\n"), @"
    PROVEN `tools/reproduce.py` fails without the change and passes with it: Chromium and axe-core reproduce each of its findings (1). Not checked: that it is complete, what its screenshots show, and its advice.
    REFUTED `tools/reproduce.py` exited with 1: docs/audits/a.md:3: `color-contrast` at `#go` in site/index.html does not reproduce: the rule holds there.
    REFUTED With the change, the link from docs/audits/a.md to index-9-color-contrast.png leads nowhere. `tools/reproduce.py` exited with 1: docs/audits/a.md:3: its screenshot, docs/audits/index-9-color-contrast.png, is no PNG file.
    ");
}
