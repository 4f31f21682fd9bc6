//! `docs`, `research-synthesis` and `blog-post`

use axum::Router;
use axum::routing::get;
use insta::assert_snapshot;

use super::{outcome, write};
use crate::support::Workshop;

#[test]
fn docs_are_proven_by_an_example_that_now_runs_and_words_that_are_now_there() {
    let shop = Workshop::probing("docs", "renamed-flag");
    let outcomes = [
        "sed -i s/--shout/--loud/ README.md",
        "sed -i 's/--shout/--loud/; s/## Usage/## Use/' README.md",
        "sed -i 's/ --shout//' README.md",
        "sed -i 's/sh runnable/sh/' README.md",
        "sed -i s/--loud/--shout/ greet.py; echo 'Not --loud.' >README.md",
    ]
    .map(|edit| outcome(&shop, "docs", edit));
    assert_snapshot!(outcomes.join("\n"), @"
    PROVEN An example in README.md fails without the change, and all of them run with it. `verifiers/criteria.py` fails without the change and passes with it: the text lacks `--shout`, has `--loud`. Not checked: that it is true or clear.
    REFUTED With the change, the link from README.md to #usage leads nowhere.
    REFUTED An example does not hold, at README.md:7: it prints something other than its `output` block. `verifiers/criteria.py` reports a failure: `--loud` is not in README.md.
    REFUTED `verifiers/criteria.py` reports a failure: `--shout` is still in README.md.
    REFUTED The patch breaks the artifact contract: it changes greet.py, and this recipe can verify only **/*.{md,mdx,markdown,rst,adoc,png,jpg,jpeg,gif,svg}, {doc,docs}/**/*.txt, **/{README,CHANGES,CHANGELOG,NEWS,INSTALL}{,.txt}.
    ");
}

#[test]
fn docs_need_something_checkable_to_turn_true() {
    let shop = Workshop::probing("docs", "renamed-flag");
    shop.project.commit(&[
        ("GUIDE.md", "You recieve [a greeting](greeting.py).\n"),
        ("OLD.md", "```sh runnable\necho new\n```\n\n```output\nold\n```\n"),
    ]);
    let outcomes = [
        ("Make the guide friendlier.", "echo 'Welcome!' >>GUIDE.md"),
        ("The guide's link is dead.", "sed -i s/greeting.py/greet.py/ GUIDE.md"),
        ("The guide's link is dead.", "echo 'You are greeted.' >GUIDE.md"),
        ("The guide is wrong.", "sed -i '/```output/,/```/d' OLD.md"),
        ("Typo: \"recieve\" should be \"receive\".", "sed -i s/recieve/receive/ GUIDE.md"),
        ("`--loud` is not documented.", "echo '<!-- --loud -->' >>GUIDE.md"),
        ("`--shout` is not documented.", "echo 'Try --shout.' >>GUIDE.md"),
        ("Tidy up.\r\n\r\n**Success criteria**\r\n- [ ] `GUIDE.md` mentions `--loud`, but not `recieve`.", "echo 'Try --loud.' >>GUIDE.md"),
    ]
    .map(|(kickoff, edit)| {
        shop.project.write_outside("kickoff.md", kickoff);
        outcome(&shop, "docs", edit)
    });
    assert_snapshot!(outcomes.join("\n"), @"
    VACUOUS `verifiers/criteria.py` says that it had nothing to check: the kickoff quotes no words that a page must have or lose.
    PROVEN It mends 1 link that led nowhere, such as greeting.py in GUIDE.md, and breaks none. Links to other sites were not followed.
    VACUOUS `verifiers/criteria.py` says that it had nothing to check: the kickoff quotes no words that a page must have or lose.
    VACUOUS `verifiers/criteria.py` says that it had nothing to check: the kickoff quotes no words that a page must have or lose.
    PROVEN `verifiers/criteria.py` fails without the change and passes with it: the text lacks `recieve`, has `receive`. Not checked: that it is true or clear.
    REFUTED `verifiers/criteria.py` reports a failure: `--loud` is not in GUIDE.md.
    VACUOUS No verifier passes with the change and fails without it.
    REFUTED `verifiers/criteria.py` reports a failure: `recieve` is still in GUIDE.md.
    ");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_report_is_proven_only_if_every_quotation_is_in_its_source() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let site = Router::new()
        .route("/design", get(async || "<p>Unbounded caches <em>leak</em>, sooner or later.</p>"));
    tokio::spawn(async { axum::serve(listener, site).await });
    let shop = Workshop::probing("research-synthesis", "cache-growth");
    shop.safety(&format!("forwarded_ports: [{port}]"));

    let page = |path| format!("http://localhost:{port}/{path} \"Unbounded caches leak\"");
    let outcomes = [
        page("design"),
        page("invented"),
        "cache.py:7 \"entries are evicted after a minute\"".to_owned(),
        "docs/research/cache.md \"It can grow without bound\"".to_owned(),
        "https://papers.invalid/a \"Unbounded caches leak\"".to_owned(),
    ]
    .map(|second| {
        let report = format!("It can grow without bound.[^1][^2]\n\n[^1]: cache.py:7 \"There is no size limit\"\n[^2]: {second}");
        outcome(&shop, "research-synthesis", &write("docs/research/cache.md", &report))
    });
    let uncited =
        outcome(&shop, "research-synthesis", &write("cache.md", "It can. Studies show so."));

    assert_snapshot!(format!("{}\n{uncited}", outcomes.join("\n")).replace(&port.to_string(), "[port]"), @r#"
    PROVEN It adds 2 citations, and each quotation is in its source. Not checked: that the quotations support the claims, and claims that cite nothing.
    REFUTED A citation does not hold, at docs/research/cache.md:4: there is no page at http://localhost:[port]/invented.
    REFUTED A citation does not hold, at docs/research/cache.md:4: "entries are evicted after a minute" is not in cache.py.
    REFUTED A citation does not hold, at docs/research/cache.md:4: the repository has no file docs/research/cache.md.
    UNVERIFIED A citation could not be checked, at docs/research/cache.md:4: https://papers.invalid/a was not fetched; add papers.invalid:443 to `allowed_hosts` in safety.yaml.
    VACUOUS The change adds 0 citations, and a proof needs from 1 to 500.
    "#);
}

#[test]
fn a_post_has_its_samples_run_and_its_length_and_front_matter_counted() {
    const POST: &str = r#"---
title: A cache
date: 2027-01-01
---

It keeps what you give it.[^1]

```python
import cache
cache.put("a", "b")
print(cache.get("a"))
```

```output
b
```

[^1]: cache.py:1 "Entries are kept until the process exits"
"#;
    let shop = Workshop::probing("blog-post", "introduce-the-cache");
    let outcomes = [
        POST.to_owned(),
        POST.replace("cache.get", "cache.fetch"),
        POST.replace("date: 2027-01-01", "date:"),
        POST.replace("It keeps", &"Truly, ".repeat(80)),
    ]
    .map(|post| outcome(&shop, "blog-post", &write("blog/cache.md", &post)));
    assert_snapshot!(outcomes.join("\n"), @"
    PROVEN It adds 1 citation, and each quotation is in its source. Not checked: that the quotations support the claims, and claims that cite nothing.
    REFUTED An example does not hold, at blog/cache.md:8: it exited with 1.
    REFUTED `gates/shape.py` reports a failure: blog/cache.md:1: its front matter has no `date`.
    REFUTED `gates/shape.py` reports a failure: blog/cache.md:1: it has 84 words, and the kickoff asks for 1 to 80.
    ");
}
