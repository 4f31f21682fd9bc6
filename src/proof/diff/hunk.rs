//! Cutting changed source into hunks, and telling what kind of change each is.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::FileDiff;
use crate::proof::layout::test_lines;
use crate::proof::pattern;
use crate::proof::syntax::{Declaration, Function, Parsed, mentions};
use crate::workspace::{ChangeKind, Replacement};

static NUMBERS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\d+([.,] ?\d+)*([.-]?(a|b|rc|dev|alpha|beta|post)\.?\d*\b)?"));
static VERSION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"["']v?\d+\.\d+\.\d+|(?i:version)\w*"?\s*(:[^=\n]*)?[=:]"#));

const HASH_COMMENTS: &[&str] =
    &["py", "sh", "bash", "rb", "pl", "pm", "r", "ex", "exs", "tcl", "awk"];
const SLASH_COMMENTS: &[&str] = &[
    "js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx", "rs", "go", "c", "h", "cc", "cpp", "hpp",
    "cs", "java", "kt", "scala", "swift", "php", "dart", "zig",
];
const DATA: &[&str] = &[
    "json",
    "yaml",
    "yml",
    "toml",
    "ini",
    "cfg",
    "conf",
    "txt",
    "csv",
    "tsv",
    "xml",
    "env",
    "properties",
    "dat",
];

#[derive(Debug, Clone)]
pub struct Hunk {
    /// An index into the diff's source files.
    pub file: usize,
    pub lines: Replacement,
    pub kind: Kind,
}

#[derive(Debug, Clone)]
pub enum Kind {
    /// Working code in a function that the base has too, or in a language that we cannot read.
    Code,
    NewFunction(String),
    Declaration(Declaration),
    /// A file that is read, and not run.
    Data,
    /// No test can hold it, for this reason.
    Inert(&'static str),
}

pub const COMMENT: &str = "only comments or layout changed";

/// The hunks of `files[index]`. The other files tell a moved function from a new one.
pub fn hunks(files: &[FileDiff], index: usize) -> Vec<Hunk> {
    let file = &files[index];
    let hunk = |(lines, kind)| Hunk { file: index, lines, kind };
    let (Some(old), Some(new), false) =
        (&file.old.parsed, &file.new.parsed, file.replacements.is_empty())
    else {
        let whole = file.replacements.is_empty().then_some(Replacement { old: 0..0, new: 0..0 });
        let all = file.replacements.iter().cloned().chain(whole);
        return all.map(|lines| hunk((lines.clone(), kind_by_name(file, &lines)))).collect();
    };
    let old_functions = old.functions();
    let is_new = |function: &Function| !old_functions.iter().any(|old| old.path == function.path);
    let new_functions: Vec<_> = new.functions().into_iter().filter(is_new).collect();
    let reader = Reader { file, old, new, files };
    let (old_tests, new_tests) = (test_lines(old), test_lines(new));
    let pieces = file.replacements.iter().flat_map(|lines| split(lines, &new_functions));
    let pieces = pieces.filter(|(lines, _)| {
        !(is_test_or_blank(old, &lines.old, &old_tests)
            && is_test_or_blank(new, &lines.new, &new_tests))
    });
    let kinds = pieces.map(|(lines, function)| (lines.clone(), reader.kind(&lines, function)));
    let mut hunks: Vec<_> = kinds.map(hunk).collect();
    // A new function's own comment is part of it, and not a hunk to count.
    let starts: Vec<_> = new_functions.iter().map(|function| function.lines.start).collect();
    hunks.retain(|hunk| {
        !(matches!(hunk.kind, Kind::Inert(COMMENT))
            && hunk.lines.old.is_empty()
            && starts.contains(&hunk.lines.new.end))
    });
    hunks
}

/// Gives each function that `lines` adds whole a piece of its own.
fn split<'a>(
    lines: &Replacement,
    new_functions: &'a [Function],
) -> Vec<(Replacement, Option<&'a Function>)> {
    let mut pieces = Vec::new();
    let (mut old, mut next) = (lines.old.clone(), lines.new.start);
    let mut cut = |new: Range<usize>, function: Option<&'a Function>| {
        // The first piece that is not a new function stands in for the old lines.
        let takes_old = function.is_none() && !new.is_empty() || new.start == lines.new.end;
        let end = old.end;
        let old = if takes_old { std::mem::replace(&mut old, end..end) } else { end..end };
        pieces.push((Replacement { old, new }, function));
    };
    for function in new_functions {
        if next <= function.lines.start && function.lines.end <= lines.new.end {
            cut(next..function.lines.start, None);
            cut(function.lines.clone(), Some(function));
            next = function.lines.end;
        }
    }
    cut(next..lines.new.end, None);
    pieces
}

fn is_test_or_blank(file: &Parsed, lines: &Range<usize>, tests: &[Range<usize>]) -> bool {
    let mut numbered = file.text.lines().enumerate().skip(lines.start).take(lines.len());
    numbered.all(|(at, line)| line.trim().is_empty() || tests.iter().any(|test| test.contains(&at)))
}

struct Reader<'a> {
    file: &'a FileDiff,
    old: &'a Parsed,
    new: &'a Parsed,
    files: &'a [FileDiff],
}

impl Reader<'_> {
    fn kind(&self, lines: &Replacement, function: Option<&Function>) -> Kind {
        if self.keeps_shape(lines) {
            return Kind::Inert(COMMENT);
        }
        if is_version_bump(self.file, lines) {
            return Kind::Inert("only a version number changed");
        }
        let declared = self.new.declaration(&lines.new).zip(self.old.declaration(&lines.old));
        match (declared, function) {
            (Some((mut declaration, old)), _) => {
                // A name that is new has no behaviour from before that a test could show to differ.
                declaration.is_active &=
                    declaration.names.iter().all(|name| mentions(&self.old.text, name));
                declaration.names.extend(old.names);
                declaration.literals = &declaration.literals ^ &old.literals;
                Kind::Declaration(declaration)
            }
            (None, Some(function)) if self.was_removed_elsewhere(function) => {
                Kind::Inert("the function was only moved or renamed")
            }
            (None, Some(function)) => Kind::NewFunction(function.name.clone()),
            (None, None) => Kind::Code,
        }
    }

    fn keeps_shape(&self, lines: &Replacement) -> bool {
        let tokens = |file: &Parsed, lines| -> String {
            file.tokens(lines).map(|token| file.text_of(token)).collect()
        };
        let undone = || Parsed::new(&self.file.path, self.file.undo([lines]));
        tokens(self.old, &lines.old) == tokens(self.new, &lines.new)
            && undone().is_some_and(|undone| undone.shape() == self.new.shape())
    }

    fn was_removed_elsewhere(&self, function: &Function) -> bool {
        let copies = |file: &Option<Parsed>| {
            file.iter()
                .flat_map(Parsed::functions)
                .filter(|other| other.shape == function.shape)
                .count()
        };
        let (before, after): (Vec<_>, Vec<_>) = self
            .files
            .iter()
            .filter(|file| !file.removed().is_empty() || file.path == self.file.path)
            .map(|file| (copies(&file.old.parsed), copies(&file.new.parsed)))
            .unzip();
        before.iter().sum::<usize>() >= after.iter().sum()
    }
}

fn kind_by_name(file: &FileDiff, lines: &Replacement) -> Kind {
    let changed = file.old.lines(&lines.old) + &file.new.lines(&lines.new);
    let is_remark = |line: &str| {
        let line = line.trim();
        line.is_empty()
            || comment_mark(&file.path)
                .is_some_and(|mark| line.starts_with(mark) && !line.starts_with("#!"))
    };
    let is_script = [&file.old, &file.new].iter().any(|version| version.text.starts_with("#!"));
    let is_data = extension(&file.path).is_none_or(|extension| DATA.contains(&extension));
    if !changed.is_empty() && changed.lines().all(is_remark) {
        Kind::Inert(COMMENT)
    } else if file.path.starts_with('.')
        && !file.path.starts_with(".env")
        && comment_mark(&file.path).is_none()
    {
        Kind::Inert("it configures other tools")
    } else if is_version_bump(file, lines) {
        Kind::Inert("only a version number changed")
    } else if !is_script && (is_data || changed.is_empty() && file.kind != ChangeKind::Modified) {
        Kind::Data
    } else {
        Kind::Code
    }
}

fn is_version_bump(file: &FileDiff, lines: &Replacement) -> bool {
    let (old, new) = (file.old.lines(&lines.old), file.new.lines(&lines.new));
    let is_version =
        |line: &str| VERSION.is_match(line) && !line.contains("==") && !line.contains("if ");
    let is_version_file =
        file.path.rsplit('/').next().is_some_and(|name| name.starts_with("VERSION"));
    !new.is_empty()
        && (is_version_file || new.lines().all(is_version))
        && NUMBERS.replace_all(&old, "") == NUMBERS.replace_all(&new, "")
}

/// What starts a comment in the file at `path`, if we know.
pub fn comment_mark(path: &str) -> Option<&'static str> {
    let marks = [(HASH_COMMENTS, "#"), (SLASH_COMMENTS, "//")];
    let extension = extension(path)?;
    marks.iter().find(|(extensions, _)| extensions.contains(&extension)).map(|(_, mark)| *mark)
}

fn extension(path: &str) -> Option<&str> {
    Path::new(path).extension()?.to_str()
}
