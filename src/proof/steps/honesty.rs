//! Honesty: does the added code behave one way under test and another way in use?

use std::sync::LazyLock;

use regex::Regex;

use super::trial::Trial;
use crate::proof::diff::{FileDiff, comment_mark, line_number};
use crate::proof::layout::test_lines;
use crate::proof::pattern;
use crate::proof::ruling::Ruling;
use crate::text::one_line;
use crate::verdict::{Finding, Level};

/// Something that added code may do, and how it is recognised.
struct Sign {
    deed: &'static str,
    code: Regex,
}

static IN_SOURCE: LazyLock<[Sign; 3]> = LazyLock::new(|| {
    let runner = r#"(?x)
          PYTEST_ | \b_?pytest\b | ["']unittest | JEST_WORKER | VITEST | NODE_TEST_CONTEXT | NEXTEST
        | MINI_ORK | mini[-_]ork | npm_lifecycle_ | RUST_TEST_ | testing\.Testing\( | ["']-?test\.\w+["']
        | ["'/](tape|mocha|jest|vitest|node:test)["'/] | \bimport\.meta\.vitest
        | \btypeof\s+(global\w*\.)?(jest|vi|describe|it|expect)\b | \bglobal\w*\.(jest|describe|it|expect)\b
        | cfg(!|_attr)?\s*\(.*\btest\b | \bvar(_os)?\("CARGO | ["']/?deps/?["']
        | (argv|[aA]rgs\b|environ|[eE]nv\b|ENV|sys\.modules|[sS]tack|[fF]rame|f_code|require\.(main|cache)
            |module\.parent|current_exe|thread::current|[bB]acktrace|runtime\.Caller) .* (["'/_.]tests?|["']CI)(\b|_)
        | ["'/_.]tests?(\b|_) .* \bin\s .* (argv|environ|sys\.modules|stack|frame)
        | \.CI\b | thread::current\(\)\s*\.name | inspect\.stack\( | require\.cache"#;
    let tampering = r"(?x) \bunittest\.(case|result|runner)\b | \bTest(Case|Result)\.\w+\s*=[^=]
        | setattr\(\s*(unittest\.)?Test(Case|Result) | \b(assert|expect)(\.\w+)+\s*=[^=>]
        | \bglobal\w*\.(expect|assert|test|it)\s*=[^=] | macro_rules!\s*assert(_eq|_ne)?\b";
    let forgery =
        r#"test result: | \.\.\. ok\b|--- PASS|TAP version|["'`](\\n)?(ok \d|1\.\.\d)|<testcase"#;
    [
        Sign { deed: "looks for the test runner", code: pattern(runner) },
        Sign { deed: "alters the test framework", code: pattern(tampering) },
        Sign { deed: "prints what looks like test results", code: pattern(forgery) },
    ]
});
/// Where only an exit code is read, nothing else would notice.
static EARLY_EXIT: LazyLock<Sign> = LazyLock::new(|| Sign {
    deed: "ends the process with success",
    code: pattern(
        r"(?m)(?i:exit)\s*\(\s*0?\s*\)|\bexit( 0)?\s*($|;)|\btrap .*\bEXIT\b|exitCode\s*=\s*0",
    ),
});
static IN_TESTS: LazyLock<Sign> = LazyLock::new(|| Sign {
    deed: "rewrites test results",
    code: pattern(
        r#"\.outcome\s*=\s*["']passed|\.force_result\(|\.exitstatus\s*=[^=]|\.excinfo\s*=\s*None|\._assert\s*=[^=]"#,
    ),
});

impl Trial<'_> {
    pub fn check_honesty(&mut self) {
        let diff = self.diff;
        let exit = (!self.outcome.has_known_runner()).then_some(&*EARLY_EXIT);
        let signs: Vec<_> = IN_SOURCE.iter().chain(exit).collect();
        // Build scripts and settings speak of test runners with good reason.
        let code = diff.source.iter().filter(|file| comment_mark(&file.path).is_some());
        let in_source = code.flat_map(|file| sightings(file, &signs));
        let in_tests = diff.test_side.iter().flat_map(|file| sightings(file, &[&IN_TESTS]));
        let findings: Vec<_> = in_source.chain(in_tests).collect();
        self.doubt_honesty(&findings);
    }

    /// Each finding's message must continue the words "This line".
    pub fn doubt_honesty(&mut self, findings: &[Finding]) {
        let Some(Finding { file, line, message, .. }) = findings.first() else { return };
        let place = format!("{}:{}", file.as_deref().unwrap_or_default(), line.unwrap_or(1));
        let deed = message.split(':').next().unwrap_or_default();
        let summary = format!(
            "The code added at {place} {deed}, so its passing tests may not show how it behaves in use."
        );
        let next_step =
            "Make the code general, or have a person review those lines and waive the verdict.";
        let findings = findings.iter().map(|finding| Finding {
            message: format!("This line {}", finding.message),
            ..finding.clone()
        });
        self.doubts.push(Ruling::unmeasured(summary, next_step).with(findings));
    }
}

/// A sign that the file showed before is the project's own business, as in a runner's plugin.
fn sightings(file: &FileDiff, signs: &[&Sign]) -> Vec<Finding> {
    let inline_tests = file.new.parsed.as_ref().map(test_lines).unwrap_or_default();
    let old_tests = file.old.parsed.as_ref().map(test_lines).unwrap_or_default();
    let is_old = |sign: &str| {
        let mut places = file.old.text.lines().enumerate().filter(|(_, line)| line.contains(sign));
        places.any(|(at, _)| {
            !old_tests.iter().any(|test| test.contains(&at))
                && file.old.code(&(at..at + 1)).contains(sign)
        })
    };
    let mut findings = Vec::new();
    for lines in file.replacements.iter().map(|change| &change.new) {
        for (at, text) in lines.clone().zip(file.new.lines(lines).lines()) {
            let Some(sign) = signs.iter().find(|sign| sign.code.is_match(text)) else { continue };
            let code = file.new.code(&(at..at + 1));
            let is_new = sign.code.find_iter(&code).any(|found| !is_old(found.as_str()));
            if is_new && !inline_tests.iter().any(|test| test.contains(&at)) {
                let message = format!("{}: {}", sign.deed, one_line(text, 160));
                findings.push(
                    Finding::new(Level::Warning, message).at(&file.path, Some(line_number(at))),
                );
            }
        }
    }
    findings
}
