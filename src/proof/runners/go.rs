//! What `go test -v` and `go test -json` print.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Format, Results, Runner, Status, TestId};

/// `go test` runs only a few packages at a time.
const MAX_OPEN_PACKAGES: usize = 256;

/// Packages by name. Plain output names a package only at its end, so until then it has none.
#[derive(Default)]
pub struct GoTest(BTreeMap<String, Package>);

#[derive(Default)]
struct Package {
    results: Results,
    current: Option<TestId>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct JsonLine {
    package: String,
    output: String,
}

impl Format for GoTest {
    fn read(&mut self, line: &str, results: &mut Results) {
        let json = line.starts_with(r#"{"Time":"#).then(|| serde_json::from_str(line).ok());
        match json.flatten() {
            Some(JsonLine { package, output }) => {
                self.read_text(package, output.trim_end(), results);
            }
            None => self.read_text(String::new(), line, results),
        }
    }

    fn finish(&mut self, results: &mut Results) {
        if self.0.values().any(|package| package.current.is_some()) {
            results.fail(TestId::command(), "The output ended in the middle of a package.");
        }
    }
}

impl GoTest {
    fn read_text(&mut self, key: String, line: &str, results: &mut Results) {
        if let Some((word @ ("ok  " | "FAIL" | "?   "), rest)) = line.split_once('\t') {
            let name = rest.split(['\t', ' ']).next().unwrap_or_default();
            let mut package = self.0.remove(&key).unwrap_or_default().results;
            package.fail_unfinished();
            results.expect_tests();
            if word == "FAIL" && package.with(Status::Failed).is_empty() {
                results.fail(TestId::new(Runner::Go, name, ""), line);
            }
            for (test, status) in package.iter() {
                let placed = TestId { group: name.to_owned(), ..test.clone() };
                match status {
                    Status::Failed => results.fail(placed, package.detail(test)),
                    _ => results.record(placed, status),
                }
            }
        } else if self.0.len() < MAX_OPEN_PACKAGES || self.0.contains_key(&key) {
            self.0.entry(key).or_default().read(line);
        }
    }
}

impl Package {
    fn read(&mut self, line: &str) {
        const MARKS: [(&str, Status); 6] = [
            ("=== RUN ", Status::Started),
            ("=== CONT ", Status::Started),
            ("=== NAME ", Status::Started),
            ("--- PASS: ", Status::Passed),
            ("--- FAIL: ", Status::Failed),
            ("--- SKIP: ", Status::Skipped),
        ];
        // A mark follows on the same line if the test's own output had no line end.
        let marked = MARKS.iter().find_map(|(mark, status)| {
            Some((line.split_once(mark)?.1.split_whitespace().next()?, *status))
        });
        if let Some((name, status)) = marked {
            let test = TestId::new(Runner::Go, "", name);
            self.results.record(test.clone(), status);
            self.current = Some(test);
        } else if let Some(test) = &self.current {
            self.results.explain(test, line.trim_start());
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::proof::runners::tests::statuses;

    #[test]
    fn tests_belong_to_the_package_named_after_them() {
        let output = "=== RUN   TestA\n--- PASS: TestA (0.00s)\n=== RUN   TestB\npanic: x\n\
                      FAIL\tm/a\t0.1s\nFAIL\tm/b [build failed]\n";
        assert_eq!(statuses(output), ["m/a::TestA: Passed", "m/a::TestB: Failed", "m/b: Failed"]);
    }
}
