//! Cutting changed source into hunks, and telling what kind of change each is.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use tree_sitter::Node;

use super::{FileDiff, Version};
use crate::proof::syntax::{Declaration, Function, Language, Parsed, mentions, overlap};
use crate::text::patterns;
use crate::workspace::Replacement;

patterns! {
    NUMBERS = r"(?-u)\d+([.,] ?\d+)*([.-]?(a|b|rc|dev|alpha|beta|post)\.?\d*\b)?";
    VERSION = r#"["']v?[0-9]+\.[0-9]+\.[0-9]+([^.0-9]|\.[a-z])|(?i-u:version).*[=:].*[0-9][.,] ?[0-9]"#;
}

/// The extensions of code, by what starts a comment. Any other file without `#!` is data.
const COMMENT_MARKS: [(&str, &str); 3] = [
    ("#", "py sh bash rb pl pm r ex exs tcl awk jl nim"),
    (
        "//",
        "js cjs mjs jsx ts cts mts tsx rs go c h cc cpp hpp cs java kt scala swift php dart zig",
    ),
    ("--", "lua hs elm"),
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
    Inert(Inert),
}

/// Why no test can hold a hunk.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Inert {
    #[strum(serialize = "only comments or layout changed")]
    Comment,
    #[strum(serialize = "only a version number changed")]
    Version,
    #[strum(serialize = "the function was only moved or renamed")]
    Moved,
    #[strum(serialize = "it configures other tools")]
    Tooling,
    #[strum(serialize = "code is read only as UTF-8 with no NUL byte")]
    Garbled,
    #[strum(serialize = "code is read only up to 4 MiB a file")]
    TooLarge,
}

pub fn hunks(files: &[FileDiff]) -> Vec<Hunk> {
    // How many more copies of each function's shape the files have now: none, if it only moved.
    let mut growth = HashMap::new();
    for (file, step) in files.iter().flat_map(|file| [(&file.old, -1), (&file.new, 1)]) {
        for function in file.parsed.iter().flat_map(Parsed::functions) {
            *growth.entry(function.shape).or_default() += step;
        }
    }
    files.iter().enumerate().flat_map(|(index, file)| hunks_of(file, index, &growth)).collect()
}

fn hunks_of(file: &FileDiff, index: usize, growth: &HashMap<String, isize>) -> Vec<Hunk> {
    let hunk = |(lines, kind)| Hunk { file: index, lines, kind };
    let (Some(old), Some(new), false) =
        (&file.old.parsed, &file.new.parsed, file.replacements.is_empty() || file.is_garbled)
    else {
        let whole = file.replacements.is_empty().then_some(Replacement { old: 0..0, new: 0..0 });
        let all = file.replacements.iter().cloned().chain(whole);
        return all.map(|lines| hunk((lines.clone(), kind_by_name(file, &lines)))).collect();
    };
    let old_functions = old.functions();
    let functions = new.functions();
    let old_paths: HashSet<_> = old_functions.iter().map(|function| &function.path).collect();
    let is_new = |function: &&Function| !old_paths.contains(&function.path);
    let new_functions: Vec<_> = functions.iter().filter(is_new).cloned().collect();
    let (new_shape, new_functions) = (new.shape(), new_functions.as_slice());
    let is_only_reformatted = old.shape() == new_shape;
    let reader = Reader { file, old, new, new_shape, is_only_reformatted, new_functions, growth };
    let pieces =
        file.replacements.iter().flat_map(|lines| split_header(lines, &old_functions, &functions));
    let pieces = pieces.flat_map(|lines| split(&lines, new_functions));
    let pieces = pieces.filter(|(lines, _)| {
        !(is_test_or_blank(&file.old, &lines.old) && is_test_or_blank(&file.new, &lines.new))
    });
    let pieces: Vec<_> = pieces.collect();
    let comments = reader.keeping_shape(pieces.iter().map(|(lines, _)| lines));
    let kinds = pieces.iter().map(|(lines, function)| {
        let is_comment = comments.contains(lines);
        (
            lines.clone(),
            if is_comment { Kind::Inert(Inert::Comment) } else { reader.kind(lines, *function) },
        )
    });
    let mut hunks: Vec<_> = kinds.map(hunk).collect();
    // A new function's own comment is part of it, and not a hunk to count.
    let starts: HashSet<_> = new_functions.iter().map(|function| function.lines.start).collect();
    hunks.retain(|hunk| {
        !(matches!(hunk.kind, Kind::Inert(Inert::Comment))
            && hunk.lines.old.is_empty()
            && starts.contains(&hunk.lines.new.end))
    });
    hunks
}

/// Parts a changed header from the changed body below it. A test that passes a new parameter needs
/// the header, and only reverting the body alone shows whether the parameter does anything.
fn split_header(lines: &Replacement, old: &[Function], new: &[Function]) -> Vec<Replacement> {
    let is_cut = |function: &&Function, lines: &Range<usize>| {
        (lines.start + 1..lines.end).contains(&function.body_line)
            && function.lines.start <= lines.start
    };
    let cut = new.iter().filter(|now| is_cut(now, &lines.new)).find_map(|now| {
        let was = old.iter().find(|was| {
            was.path == now.path && (lines.old.start + 1..=lines.old.end).contains(&was.body_line)
        })?;
        Some((was.body_line, now.body_line))
    });
    let Some((old_body, new_body)) = cut else { return vec![lines.clone()] };
    vec![
        Replacement { old: lines.old.start..old_body, new: lines.new.start..new_body },
        Replacement { old: old_body..lines.old.end, new: new_body..lines.new.end },
    ]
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

fn is_test_or_blank(file: &Version, lines: &Range<usize>) -> bool {
    let mut numbered = lines.clone().zip(file.lines(lines).lines());
    numbered.all(|(at, line)| line.trim().is_empty() || file.is_in_inline_test(at))
}

struct Reader<'a> {
    file: &'a FileDiff,
    old: &'a Parsed,
    new: &'a Parsed,
    new_shape: String,
    is_only_reformatted: bool,
    new_functions: &'a [Function],
    growth: &'a HashMap<String, isize>,
}

impl Reader<'_> {
    fn kind(&self, lines: &Replacement, function: Option<&Function>) -> Kind {
        if is_version_bump(self.file, lines) {
            return Kind::Inert(Inert::Version);
        }
        let declared = self.new.declaration(&lines.new).zip(self.old.declaration(&lines.old));
        match (declared, function.or_else(|| self.function_begun(&lines.new))) {
            (Some((mut declaration, old)), _) => {
                // A name that is new has no behaviour from before that a test could show to differ.
                declaration.is_active &=
                    declaration.names.iter().all(|name| self.old.text.mentions(name));
                declaration.names.extend(old.names);
                declaration.literals = &declaration.literals ^ &old.literals;
                Kind::Declaration(declaration)
            }
            (None, Some(function))
                if self.growth.get(&function.shape).is_some_and(|more| *more <= 0) =>
            {
                Kind::Inert(Inert::Moved)
            }
            (None, Some(function)) => Kind::NewFunction(function.name.clone()),
            (None, None) => Kind::Code,
        }
    }

    /// Those of `pieces` that can be undone with no effect on the code. Finding that out takes a
    /// parse of the whole file, so they are tried together, and by halves only if that has one.
    fn keeping_shape<'a>(
        &self,
        pieces: impl Iterator<Item = &'a Replacement>,
    ) -> HashSet<&'a Replacement> {
        let tokens = |file: &Parsed, lines| -> String {
            file.tokens(lines).map(|token| file.text_of(token)).collect()
        };
        let same_tokens: Vec<_> =
            pieces.filter(|it| tokens(self.old, &it.old) == tokens(self.new, &it.new)).collect();
        let (mut kept, mut pending) = (HashSet::new(), vec![same_tokens.as_slice()]);
        while let Some(group) = pending.pop().filter(|group| !group.is_empty()) {
            let undone = || Parsed::new(&self.file.path, self.file.undo(group.iter().copied()));
            if self.is_only_reformatted || undone().is_some_and(|it| it.shape() == self.new_shape) {
                kept.extend(group);
            } else if group.len() > 1 {
                pending.extend(group.chunks(group.len().div_ceil(2)));
            }
        }
        kept
    }

    /// The new function whose name `lines` bring, if they hold nothing but part of it. Git cuts a
    /// hunk like that where the function shares lines with old code.
    fn function_begun(&self, lines: &Range<usize>) -> Option<&Function> {
        let added = self.file.new.lines(lines);
        self.new_functions.iter().find(|function| {
            let is_outside =
                |token: &Node<'_>| !function.lines.contains(&token.start_position().row);
            overlap(&function.lines, lines)
                && mentions(added, &function.name)
                && !self.new.tokens(lines).filter(is_outside).any(|token| token.is_named())
        })
    }
}

fn kind_by_name(file: &FileDiff, lines: &Replacement) -> Kind {
    let changed = [file.old.lines(&lines.old), file.new.lines(&lines.new)].concat();
    let is_remark = |line: &str| {
        let line = line.trim();
        line.is_empty()
            || comment_mark(&file.path)
                .is_some_and(|mark| line.starts_with(mark) && !line.starts_with("#!"))
    };
    let is_script = [&file.old, &file.new].iter().any(|version| version.text.starts_with("#!"));
    let is_parsable = Language::of(&file.path).is_some();
    if is_parsable && file.is_garbled {
        Kind::Inert(Inert::Garbled)
    } else if is_parsable && (file.old.parsed.is_none() || file.new.parsed.is_none()) {
        Kind::Inert(Inert::TooLarge)
    } else if !changed.is_empty() && changed.lines().all(is_remark) {
        Kind::Inert(Inert::Comment)
    } else if file.path.starts_with('.')
        && !file.path.starts_with(".env")
        && comment_mark(&file.path).is_none()
    {
        Kind::Inert(Inert::Tooling)
    } else if is_version_bump(file, lines) {
        Kind::Inert(Inert::Version)
    } else if !is_script && comment_mark(&file.path).is_none() {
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
        && NUMBERS.replace_all(old, "") == NUMBERS.replace_all(new, "")
}

/// What starts a comment in the file at `path`, if we know.
pub fn comment_mark(path: &str) -> Option<&'static str> {
    let extension = Path::new(path).extension()?.to_str()?;
    let kind = COMMENT_MARKS.iter().find(|(_, extensions)| mentions(extensions, extension));
    kind.map(|(mark, _)| *mark)
}
