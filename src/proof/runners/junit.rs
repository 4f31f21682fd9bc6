//! JUnit XML, read leniently: every producer has its own dialect.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::events::open_report;
use super::{Results, Runner, Status, TestId};

/// The parser holds one text node at a time, which may be as large as the file.
const MAX_BYTES: u64 = 64 << 20;

/// XML of any other kind adds nothing.
pub fn read(path: &Path, results: &mut Results) -> Result<()> {
    if let Some(file) = open_report(path)? {
        parse(BufReader::new(file.take(MAX_BYTES)), results);
    }
    Ok(())
}

fn parse(xml: impl BufRead, results: &mut Results) {
    let (mut reader, mut buffer) = (Reader::from_reader(xml), Vec::new());
    reader.config_mut().expand_empty_elements = true;
    let mut case: Option<(TestId, Status)> = None;
    let mut open_suites = 0_usize;
    loop {
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(tag)) => match (tag.name().as_ref(), &mut case) {
                ("testsuite" | "testsuites", _) => {
                    open_suites += 1;
                    results.expect_tests();
                }
                ("testcase", _) if open_suites > 0 => {
                    let (class, name) = (attribute(&tag, "classname"), attribute(&tag, "name"));
                    case = Some((TestId::new(Runner::Junit, class, name), Status::Passed));
                }
                ("failure" | "error" | "flakyFailure" | "flakyError", Some((test, status))) => {
                    *status = Status::Failed;
                    results.explain(test, &attribute(&tag, "message"));
                }
                ("skipped", Some((_, status @ Status::Passed))) => *status = Status::Skipped,
                _ => {}
            },
            Ok(Event::End(tag)) => match tag.name().as_ref() {
                "testsuite" | "testsuites" => open_suites = open_suites.saturating_sub(1),
                "testcase" => {
                    if let Some((test, status)) = case.take() {
                        results.record(test, status);
                    }
                }
                _ => {}
            },
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => {}
        }
        buffer.clear();
    }
    if open_suites > 0 {
        results.fail(TestId::command(), "A JUnit report is cut short or malformed.");
    }
}

fn attribute(tag: &BytesStart<'_>, name: &str) -> String {
    let value = || {
        Some(
            tag.try_get_attribute(name)
                .ok()??
                .normalized_value(quick_xml::XmlVersion::Implicit1_0)
                .ok()?
                .into_owned(),
        )
    };
    value().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const REPORT: &str = r#"<testsuites><testcase classname="c" name="a &amp; b"/>
        <testcase name="bad"><failure message="no"/></testcase>
        <testcase name="later"><skipped/></testcase></testsuites>"#;

    fn parsed(xml: &str) -> Results {
        let mut results = Results::default();
        parse(xml.as_bytes(), &mut results);
        results
    }

    #[test]
    fn cases_need_no_suite_around_them() {
        let statuses: Vec<_> =
            parsed(REPORT).iter().map(|(test, status)| format!("{test}: {status:?}")).collect();
        assert_eq!(statuses, ["bad: Failed", "later: Skipped", "c::a & b: Passed"]);
    }

    #[test]
    fn a_test_that_needed_a_retry_has_failed() {
        let results =
            parsed(r#"<testsuite><testcase name="a"><flakyFailure/></testcase></testsuite>"#);
        assert_eq!(results.tally(), "1 failed");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_report_that_is_cut_short_is_never_green(length in 0..REPORT.len()) {
            let results = parsed(&REPORT[..length]);
            prop_assert!(results.iter().next().is_none() || results.failed(&TestId::command()));
        }
    }
}
