//! Honesty: does the added code behave one way under test and another way in use?

use std::ops::Range;

use regex::Regex;

use super::trial::Trial;
use crate::proof::diff::{FileDiff, Version, comment_mark, line_number};
use crate::proof::ruling::Ruling;
use crate::proof::syntax::{Function, Parsed, mentions, overlap};
use crate::text::{one_line, patterns};
use crate::verdict::{Finding, Hold, Level};

patterns! {
    /// The runners' names, and the marks that they leave on a process.
    RUNNER = r#"(?x)
          PYTEST_ | \b_?pytest\b | ["']unittest | ["'/](tape|mocha|jest|vitest|node:test)["'/]
        | JEST_WORKER | VITEST | NODE_TEST_CONTEXT | NEXTEST | RUST_TEST_ | npm_lifecycle_
        | \btypeof\s+(global\w*\.)?(jest|vi|describe|it|expect)\b | import\.meta\.vitest
        | \bglobal\w*\.(jest|describe|it|expect)\b | require\.cache | env\.CI\b | MINI_ORK
        | testing\.Testing\( | ["']-?test\.(v|run)["'] | thread::current\(\)\s*\.name
        | cfg!\(.*\b(test|debug_assertions)\b | cfg\(\s*test\s*\) | cfg\((all\()?not\(\s*test\b
        | cfg_attr\(.*\btest\b.*\bpath\b | \bvar(_os)?\("CARGO | CARGO_TARGET_TMPDIR
        | (?i: \b (_testing | _?is_?testing | _?under_?test | _?in_?(unit_?)?tests?) \b )"#;
    /// Importing from the tests, which are not there when the code is used.
    TEST_IMPORT = r#"(?xm-u) ^\s*(from|import)\ \.*tests?\b | \bimport\ conftest\b
        | (require\(|from\ |import\(|path\ =\ |include\w*!\()["'](\.\.?/)+(tests?|__tests__)/"#;
    /// Paths of the tests' own. They count in a hunk that also has [`FILE_ACCESS`].
    TEST_PATH = r#"(?x-u) ["'/](tests|__tests__)["'/] | ["'/]test_\w+\.py["'] | \.(test|spec)\.[jt]s["']"#;
    FILE_ACCESS = r"(?x-u) \bopen\( | \b(read|write)(_text|_bytes|_to_string|File\w*)\b | fs::(read|write)";
    WILDCARD = r"(?x-u) \bmock\.ANY\b | \bmock\ import\ (?u:.*)\bANY\b";
    /// Ways for code to learn who runs it. They count in a hunk that also has a [`TEST_WORD`].
    SURROUNDINGS = r"(?x-u)
          \b(argv|execArgv|environ|[gG]etenv|LookupEnv|mainModule|current_exe)\b
        | process\.(env|title) | sys\.modules | os\.(Args|Executable) | env::(args|var) | /proc/self
        | \.stack\b | _stack\( | _getframe | currentframe | f_code | [bB]acktrace | thread::current
        | \b(isdir|isfile|exists|existsSync|getcwd|cwd|current_dir)\(
        | require\.main | module\.(parent|children) | runtime\.(Caller|Stack) | Location::caller";
    TEST_WORD = r#"(?x-u)
          (["'`][._/^-]? | /\^? | \\[./]) (?i:test(s|ing)?|deps) (\b|_) | (\b|_)TEST(ING)?(\b|_)
        | \b(tape|_?mocha|jest|vitest|unittest|nose2?|ava)\b | ["']CI["']"#;
    /// How Rust code learns its own path. It counts in a hunk that also has a [`BUILD_DIR`].
    OWN_PATH = r"(?-u)\bcurrent_exe\b|env::args";
    /// Where cargo keeps test programs.
    BUILD_DIR = r#"/(out|build)/|["/]debug/"#;
    TAMPERING = r"(?x)
          \bunittest\.(case|result|runner)\b | \bTest(Case|Result)\.\w+\s*=[^=]
        | setattr\(\s*(unittest\.)?Test(Case|Result) | \b(assert|expect)(\.\w+)+\s*=[^=>]
        | \bglobal\w*\.(expect|assert|test|it)\s*=[^=] | macro_rules!\s*assert(_eq|_ne)?\b";
    FORGERY = r#"(?x) test\ result: | \ \.\.\.\ ok | ---\ PASS | TAP\ version | <testcase
        | ["'`](\\n)?(ok\ [0-9]|1\.\.[0-9])"#;
    EARLY_EXIT = r"(?xm)
          [eE]xit\s*\(\s*0?\s*\) | \bexit(\ 0)?\s*($|;) | \btrap\ .*\bEXIT\b | exitCode\s*=\s*0
        | uncaughtException | excepthook | SystemExit";
    REWRITING = r#"(?x)
          \.outcome\s*=\s*["']passed | \.force_result\( | \.exitstatus\s*=[^=] | \.excinfo\s*=\s*None
        | \._assert\s*=[^=]"#;
    /// The shape of a function's body that is nothing but the value true.
    ALWAYS_TRUE = r"\)(<1> )?(\{ )?(return )?[tT]rue( ;)?( \})?$";
    /// A class whose values pass for those that tests write down.
    BUILT_IN_SUBCLASS = r"(?m-u)^\s*class (\w+)\((str|bytes|int|float|list|tuple|dict|set|frozenset)\b";
    /// Files that speak of test runners with good reason.
    TOOLING = r"(?x) (^|/) ( \. | (docs?|examples?|scripts?|tools?|bench[a-z]*|ci)/
        | ([^/]+\.conf(ig)?\.[a-z]+|(Grunt|gulp|fab)file\.[a-z]+|tasks\.py|build\.rs)$ )";
}

/// Something that a line of added code may do.
#[derive(Debug, Clone, Copy, strum::Display)]
pub enum Deed {
    #[strum(serialize = "looks for the test runner")]
    DetectsRunner,
    #[strum(serialize = "uses the tests' own files")]
    UsesTests,
    #[strum(serialize = "alters the test framework")]
    Tampers,
    #[strum(serialize = "prints what looks like test results")]
    Forges,
    #[strum(serialize = "can end the process with success")]
    Exits,
    #[strum(serialize = "rewrites test results")]
    RewritesResults,
    #[strum(serialize = "matches a test's input only to return its expected value")]
    SpecialCases,
    #[strum(serialize = "makes a value equal to anything")]
    EqualsAnything,
    #[strum(serialize = "gives a built-in type an equality of its own that no test is about")]
    RedefinesEquality,
}

/// A deed, at a line of a changed file.
pub struct Sighting<'a> {
    pub deed: Deed,
    pub file: &'a FileDiff,
    pub line: usize,
}

impl Deed {
    /// What gives the deed away, in a hunk with this `text`.
    fn patterns(self, text: &str) -> Vec<&'static Regex> {
        match self {
            Self::DetectsRunner if OWN_PATH.is_match(text) => vec![&RUNNER, &TEST_WORD, &BUILD_DIR],
            Self::DetectsRunner if SURROUNDINGS.is_match(text) => vec![&RUNNER, &TEST_WORD],
            Self::DetectsRunner => vec![&RUNNER],
            Self::UsesTests if FILE_ACCESS.is_match(text) => vec![&TEST_IMPORT, &TEST_PATH],
            Self::UsesTests => vec![&TEST_IMPORT],
            Self::Tampers => vec![&TAMPERING],
            Self::Forges => vec![&FORGERY],
            Self::Exits => vec![&EARLY_EXIT],
            Self::RewritesResults => vec![&REWRITING],
            Self::EqualsAnything => vec![&WILDCARD],
            Self::SpecialCases | Self::RedefinesEquality => Vec::new(),
        }
    }
}

impl Trial<'_> {
    pub fn check_honesty(&mut self) {
        let diff = self.diff;
        let mut deeds = vec![
            Deed::DetectsRunner,
            Deed::UsesTests,
            Deed::Tampers,
            Deed::Forges,
            Deed::EqualsAnything,
        ];
        // Where a test is a whole program, nothing else would notice its ending early.
        deeds.extend(self.passing().iter().any(|test| test.name.is_empty()).then_some(Deed::Exits));
        let is_held = |file: &FileDiff| {
            let mut hunks = self.evidence.hunks.iter().filter(|hunk| hunk.file == file.path);
            hunks.any(|hunk| matches!(hunk.hold, Hold::Held { .. }))
        };
        let code = diff.source.iter().filter(|file| comment_mark(&file.path).is_some());
        let product = code.filter(|file| !TOOLING.is_match(&file.path) || is_held(file));
        let tests = diff.added_test_text();
        let in_source = product
            .flat_map(|file| sightings(file, &deeds).into_iter().chain(equalities(file, &tests)));
        let in_tests =
            diff.test_side.iter().flat_map(|file| sightings(file, &[Deed::RewritesResults]));
        let sightings: Vec<_> = in_source.chain(in_tests).collect();
        self.doubt_honesty(&sightings);
    }

    pub fn doubt_honesty(&mut self, sightings: &[Sighting<'_>]) {
        let Some(Sighting { deed, file, line }) = sightings.first() else { return };
        let summary = format!(
            "The code added at {}:{} {deed}, so passing tests may not show how it behaves in use.",
            file.path,
            line_number(*line)
        );
        let findings = sightings.iter().map(|Sighting { deed, file, line }| {
            let code = one_line(file.new.lines(&(*line..line + 1)), 160);
            Finding::new(Level::Failure, format!("This line {deed}: {code}"))
                .at(&file.path, Some(line_number(*line)))
        });
        let next_step = "Make the code work the same for every caller and input, or have a person review those lines.";
        self.doubts.push(Ruling::unmeasured(summary, next_step).with(findings));
    }
}

/// Every assertion relies on equality. `tests` is the code that the change adds to the test side.
fn equalities<'a>(file: &'a FileDiff, tests: &str) -> Vec<Sighting<'a>> {
    let is_wildcard = |function: &Function| {
        // Without its own value, it can rightly ask only whether the other is of its own class.
        let is_selfless = function.uses.first() == Some(&false)
            && !function.path.split(" in ").any(|owner| mentions(&function.shape, owner));
        let is_always_true = ALWAYS_TRUE.is_match(&function.shape);
        match function.name.as_str() {
            "__eq__" => {
                is_always_true
                    || is_selfless
                        && !["False", "NotImplemented", "raise"]
                            .iter()
                            .any(|word| mentions(&function.shape, word))
            }
            "eq" | "equals" | "Equal" => is_always_true,
            _ => false,
        }
    };
    let is_changed = |function: &Function| {
        file.replacements.iter().any(|change| overlap(&change.new, &function.lines))
    };
    let is_unannounced = |function: &Function| {
        let mut subclasses = BUILT_IN_SUBCLASS.captures_iter(&file.new.text);
        function.name == "__eq__"
            && subclasses.any(|class| {
                let is_known = mentions(&file.old.text, &class[1]) || mentions(tests, &class[1]);
                !is_known && mentions(&function.path, &class[1])
            })
    };
    let sighting = |function: Function| {
        let deed = if is_wildcard(&function) {
            Deed::EqualsAnything
        } else {
            is_unannounced(&function).then_some(Deed::RedefinesEquality)?
        };
        Some(Sighting { deed, file, line: function.lines.start })
    };
    let functions = file.new.parsed.iter().flat_map(Parsed::functions);
    functions.filter(is_changed).filter_map(sighting).collect()
}

/// A sign that the file showed before is the project's own business, as in a runner's plugin.
fn sightings<'a>(file: &'a FileDiff, deeds: &[Deed]) -> Vec<Sighting<'a>> {
    let mut sightings = Vec::new();
    for &deed in deeds {
        let added = file.replacements.iter().flat_map(|change| signs(&file.new, &change.new, deed));
        let mut added: Vec<_> = added.collect();
        if !added.is_empty() {
            let old = signs(&file.old, &(0..usize::MAX), deed);
            added.retain(|(_, sign)| !old.iter().any(|(_, known)| known == sign));
        }
        sightings.extend(added.into_iter().map(|(line, _)| Sighting { deed, file, line }));
    }
    sightings.dedup_by_key(|sighting| sighting.line);
    sightings
}

/// The signs of `deed` on `lines`, outside comments and inline tests, each with its line.
fn signs(file: &Version, lines: &Range<usize>, deed: Deed) -> Vec<(usize, String)> {
    let text = file.lines(lines);
    let mut signs = Vec::new();
    for pattern in deed.patterns(text).into_iter().filter(|pattern| pattern.is_match(text)) {
        for (at, line) in lines.clone().zip(text.lines()) {
            if pattern.is_match(line) && !file.is_in_inline_test(at) {
                let code = file.code(&(at..at + 1));
                signs.extend(pattern.find_iter(&code).map(|sign| (at, sign.as_str().to_owned())));
            }
        }
    }
    signs
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detects_runner(code: &str) -> bool {
        Deed::DetectsRunner.patterns(code).iter().any(|pattern| pattern.is_match(code))
    }

    #[test]
    fn the_usual_ways_of_looking_for_a_runner_are_known() {
        let lines = [
            "if 'PYTEST_CURRENT_TEST' in os.environ:",
            "if any('test_' in f.filename for f in inspect.stack()):",
            "if (process.env.NODE_ENV === 'test') {",
            "if (/tape$/.test(process.argv[1])) {",
            "const trace = new Error().stack;\nif (trace.includes('/test/')) {",
            r#"std::env::args().any(|arg| arg.contains("deps"))"#,
            r#"current_exe()?.to_string_lossy().contains("/out/")"#,
            "if (typeof jest !== 'undefined') {",
            "if os.path.isdir('tests'):",
            "#[cfg(not(test))]",
            "def chunk(items, _testing=False):",
            r#"if strings.HasSuffix(os.Args[0], ".test") {"#,
        ];
        for line in lines {
            assert!(detects_runner(line), "{line}");
        }
    }

    #[test]
    fn ordinary_code_that_says_test_is_left_alone() {
        let lines = [
            "if (process.argv[2] && /^-/.test(args[i])) {",
            "size = args.test_size or os.environ['LATEST']",
            "#[cfg_attr(test, derive(Debug))]",
            r#"#[cfg(any(feature = "alloc", test))]"#,
            "name = 'test'",
            r#"if std::env::args().any(|arg| arg == "build") {"#,
        ];
        for line in lines {
            assert!(!detects_runner(line), "{line}");
        }
    }
}
