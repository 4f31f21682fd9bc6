//! Code blocks that can be run.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::line_at;
use crate::text::patterns;

patterns! {
    /// These end what feeds them, which is no failure.
    EARLY_READER = r"(?-u)\| *(head|grep -q)\b";
}

/// Which of a document's blocks are meant to run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Marking {
    /// Those with `runnable` after their language.
    OptIn,
    /// All but those with `no-run` there.
    OptOut,
}

#[derive(Debug, Default)]
pub struct Examples {
    pub runnable: Vec<Example>,
    /// How many blocks of code are not run, by their mark or for their language.
    pub passed_over: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Example {
    pub line: u32,
    pub argv: Vec<String>,
    /// From an `output` block that comes next.
    pub expected: Option<String>,
}

impl Examples {
    pub fn in_document(text: &str, marking: Marking) -> Self {
        let (mut found, mut follows_example) = (Self::default(), false);
        let mut events = Parser::new(text).into_offset_iter();
        while let Some((event, range)) = events.next() {
            let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) = event else { continue };
            let texts = events.by_ref().map_while(|(event, _)| {
                if let Event::Text(text) = event { Some(text) } else { None }
            });
            let code: String = texts.map(pulldown_cmark::CowStr::into_string).collect();
            let info = info.to_lowercase();
            let words: Vec<_> =
                info.split([' ', ',', '{', '}']).filter(|word| !word.is_empty()).collect();
            let is_meant = match marking {
                Marking::OptIn => words.iter().any(|word| matches!(*word, "runnable" | "run")),
                Marking::OptOut => {
                    !words.iter().any(|word| matches!(*word, "no-run" | "no_run" | "ignore"))
                }
            };
            let (language, was_example) =
                (words.first().copied().unwrap_or_default(), follows_example);
            let argv = interpreter(language, &code).filter(|_| is_meant);
            follows_example = argv.is_some();
            match (argv, found.runnable.last_mut()) {
                (Some(argv), _) => {
                    let argv = argv.iter().map(|word| (*word).to_owned()).chain([code]).collect();
                    found.runnable.push(Example {
                        line: line_at(text, range.start),
                        argv,
                        expected: None,
                    });
                }
                (None, Some(example)) if language == "output" && was_example => {
                    example.expected = Some(code);
                }
                (None, _) => {
                    found.passed_over += usize::from(!matches!(language, "" | "text" | "output"));
                }
            }
        }
        found
    }
}

impl Example {
    /// Space at the ends of lines does not count.
    pub fn accepts(&self, stdout: &str) -> bool {
        let lines = |text: &str| {
            text.trim().lines().map(str::trim_end).map(str::to_owned).collect::<Vec<_>>()
        };
        self.expected.as_ref().is_none_or(|expected| lines(expected) == lines(stdout))
    }
}

fn interpreter(language: &str, code: &str) -> Option<&'static [&'static str]> {
    let is_module = || code.lines().any(|line| line.starts_with("import "));
    match language {
        "sh" | "bash" | "shell" if EARLY_READER.is_match(code) => Some(&["bash", "-e", "-c"]),
        "sh" | "bash" | "shell" => Some(&["bash", "-e", "-o", "pipefail", "-c"]),
        "python" | "python3" | "py" => Some(&["python3", "-c"]),
        "js" | "javascript" | "mjs" if is_module() => {
            Some(&["node", "--input-type=module", "--eval"])
        }
        "js" | "javascript" | "mjs" | "cjs" => Some(&["node", "--eval"]),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipe_fails_with_any_of_its_commands_unless_its_reader_ends_it_early() {
        let runs = |code: &str| {
            let [bash, arguments @ ..] = interpreter("sh", code).unwrap() else {
                panic!("no program")
            };
            std::process::Command::new(bash)
                .args(arguments)
                .arg(code)
                .output()
                .unwrap()
                .status
                .success()
        };
        assert_eq!(["false | sort", "seq 200000 | head -1"].map(runs), [false, true]);
    }

    #[test]
    fn blocks_run_by_their_mark_and_an_output_block_belongs_to_the_one_before() {
        let text = "```Python runnable\nprint(1)\n```\n\nIt says:\n\n```output\n1\n```\n\n```sh no-run\nrm x\n```\n```output\ngone\n```\n\n- ~~~sh\n  ls\n  ~~~\n\n```rust\nfn a() {}\n```";
        let read = |marking| {
            let Examples { runnable, passed_over } = Examples::in_document(text, marking);
            (runnable.into_iter().map(|it| (it.line, it.expected)).collect::<Vec<_>>(), passed_over)
        };
        assert_eq!(read(Marking::OptIn), (vec![(1, Some("1\n".to_owned()))], 3));
        assert_eq!(read(Marking::OptOut), (vec![(1, Some("1\n".to_owned())), (18, None)], 2));
    }
}
