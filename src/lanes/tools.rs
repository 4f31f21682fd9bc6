//! The built-in agent's tools. Even reading a file happens inside the sandbox, so no path or link
//! that a model makes up is ever opened by the host.

use std::fmt::Write;
use std::time::Duration;

use anyhow::Result;
use genai::chat::{Tool, ToolCall};
use serde::Deserialize;
use serde_json::json;

use super::Assignment;
use crate::recipe::NodeType;
use crate::sandbox::{Command, Exit, Network, Stream};
use crate::text::{one_line, shorten};

const MAX_RESULT_BYTES: usize = 16_000;
const MAX_FILE_BYTES: usize = 4 << 20;
const MAX_LINE_CHARS: usize = 400;
const FILE_TIME_LIMIT: Duration = Duration::from_secs(30);
const SHELL_TIME_LIMIT: Duration = Duration::from_mins(10);

#[derive(Deserialize)]
#[serde(tag = "name", content = "arguments", rename_all = "lowercase")]
enum Call {
    Read {
        path: String,
        first_line: Option<usize>,
    },
    Search {
        pattern: String,
        path: Option<String>,
    },
    Edit {
        path: String,
        #[serde(default)]
        old: String,
        new: String,
    },
    Shell {
        command: String,
    },
}

/// What the model is told: the tool's result, or what was wrong with the call.
type Said = Result<String, String>;

pub struct Tools<'a>(&'a Assignment<'a>);

impl<'a> Tools<'a> {
    pub fn new(assignment: &'a Assignment<'a>) -> Self {
        Self(assignment)
    }

    pub fn definitions(&self) -> Vec<Tool> {
        let text = |description: &str| json!({"type": "string", "description": description});
        let tool = |name: &str, description: &str, properties, required: &[&str]| {
            let schema = json!({"type": "object", "properties": properties, "required": required});
            Tool::new(name).with_description(description).with_schema(schema)
        };
        let mut tools = vec![
            tool(
                "read",
                "Shows a file with line numbers. A long file comes in parts.",
                json!({"path": text("The file"), "first_line": {"type": "integer", "minimum": 1}}),
                &["path"],
            ),
            tool(
                "search",
                "Lists the lines that match, as path:line:text.",
                json!({"pattern": text("An extended regular expression"), "path": text("A file or directory; by default, all")}),
                &["pattern"],
            ),
            tool(
                "shell",
                "Runs a command with sh in the repository's root. Nothing keeps running afterwards, and /tmp starts empty.",
                json!({"command": text("The command")}),
                &["command"],
            ),
        ];
        if self.0.node_type == NodeType::Implementer {
            tools.push(tool(
                "edit",
                "Replaces the one place where `old` stands in a file. With no `old`, writes the whole file.",
                json!({"path": text("The file"), "old": text("Exact text, without line numbers"), "new": text("What takes its place")}),
                &["path", "new"],
            ));
        }
        tools
    }

    /// An error is the sandbox's. A bad call is explained to the model instead.
    pub async fn call(&self, call: &ToolCall) -> Result<String> {
        let announce = |subject: &str| {
            (self.0.on_activity)(format!("{} {}", call.fn_name, one_line(subject, 100)));
        };
        let said = match serde_json::from_value(
            json!({"name": call.fn_name, "arguments": call.fn_arguments}),
        ) {
            Err(error) => Err(error.to_string()),
            Ok(Call::Read { path, first_line }) => {
                announce(&path);
                self.content_of(&path).await?.map(|bytes| {
                    numbered(&String::from_utf8_lossy(&bytes), first_line.unwrap_or(1))
                })
            }
            Ok(Call::Search { pattern, path }) => {
                announce(&pattern);
                self.search(&pattern, path.as_deref().unwrap_or(".")).await?
            }
            Ok(Call::Edit { path, old, new }) => {
                announce(&path);
                self.edit(&path, &old, new).await?
            }
            Ok(Call::Shell { command }) => {
                announce(&command);
                self.shell(&command).await?
            }
        };
        let result = said.unwrap_or_else(|fault| format!("Error: {fault}"));
        Ok(shorten(&result, MAX_RESULT_BYTES + 200).into_owned())
    }

    async fn search(&self, pattern: &str, path: &str) -> Result<Said> {
        let skipped = [".git", "node_modules", "target", ".venv", "__pycache__"]
            .map(|dir| format!("--exclude-dir={dir}"));
        let argv = ["grep", "-rnIHE"]
            .into_iter()
            .chain(skipped.iter().map(String::as_str))
            .chain(["-e", pattern, "--", path]);
        let (exit, output) = match self.run(Command::new(argv), FILE_TIME_LIMIT).await? {
            Ok(ended) => ended,
            Err(fault) => return Ok(Err(fault)),
        };
        Ok(match exit {
            Exit::Code(0) => Ok(output.lines().map(clipped).collect::<Vec<_>>().join("\n")),
            Exit::Code(1) => Ok("No line matches.".to_owned()),
            _ => Err(format!("the search {exit}: {output}")),
        })
    }

    async fn edit(&self, path: &str, old: &str, new: String) -> Result<Said> {
        let content = if old.is_empty() {
            Ok(new)
        } else {
            let text = |bytes| {
                String::from_utf8(bytes)
                    .map_err(|_| format!("{path} is not UTF-8; change it with the shell"))
            };
            self.content_of(path)
                .await?
                .and_then(text)
                .and_then(|content| replaced(&content, old, &new))
        };
        let stdin = match content {
            Ok(content) => content.into_bytes(),
            Err(fault) => return Ok(Err(fault)),
        };
        let write = Command::new([
            "sh",
            "-c",
            r#"mkdir -p -- "$(dirname -- "$1")" && cat > "$1""#,
            "edit",
            path,
        ]);
        let ended = self.run(Command { stdin, ..write }, FILE_TIME_LIMIT).await?;
        Ok(ended.and_then(|(exit, output)| {
            if exit.is_success() { Ok(format!("Wrote {path}.")) } else { Err(output) }
        }))
    }

    async fn shell(&self, script: &str) -> Result<Said> {
        let command = Command { network: Network::AllowedHosts, ..Command::shell(script) };
        let ended = self.run(command, SHELL_TIME_LIMIT).await?;
        Ok(ended.map(|(exit, output)| format!("{output}\n[The command {exit}.]")))
    }

    async fn content_of(&self, path: &str) -> Result<Result<Vec<u8>, String>> {
        let limit = (MAX_FILE_BYTES + 1).to_string();
        let command = Command {
            time_limit: Some(FILE_TIME_LIMIT),
            ..Command::new(["head", "-c", &limit, "--", path])
        };
        if let Some(fault) = unpassable(&command) {
            return Ok(Err(fault));
        }
        let mut content = Vec::new();
        let keep = |stream, bytes: &[u8]| {
            content.extend(if stream == Stream::Stdout { bytes } else { &[] });
        };
        let finished = self.0.sandbox.stream(self.0.view, &command, keep).await?;
        Ok(match content.len() {
            _ if !finished.exit.is_success() => Err(finished.output),
            ..=MAX_FILE_BYTES => Ok(content),
            _ => Err(format!("{path} is over {} MiB; use the shell", MAX_FILE_BYTES >> 20)),
        })
    }

    async fn run(
        &self,
        command: Command,
        time_limit: Duration,
    ) -> Result<Result<(Exit, String), String>> {
        if let Some(fault) = unpassable(&command) {
            return Ok(Err(fault));
        }
        let mut finished = self
            .0
            .sandbox
            .run(self.0.view, &Command { time_limit: Some(time_limit), ..command })
            .await?;
        if !finished.refused_hosts.is_empty() {
            write!(
                finished.output,
                "\n[The sandbox may not reach {}.]",
                finished.refused_hosts.join(", ")
            )?;
        }
        Ok(Ok((finished.exit, finished.output)))
    }
}

/// What the kernel would refuse as an argument.
fn unpassable(command: &Command) -> Option<String> {
    const MAX_ARGUMENT_BYTES: usize = 100_000;
    let is_refused =
        |argument: &String| argument.contains('\0') || argument.len() > MAX_ARGUMENT_BYTES;
    command.argv.iter().any(is_refused).then(|| {
        format!(
            "an argument has a NUL or over {MAX_ARGUMENT_BYTES} bytes; write a file with `edit`"
        )
    })
}

fn clipped(line: &str) -> String {
    match line.char_indices().nth(MAX_LINE_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    }
}

fn numbered(content: &str, first_line: usize) -> String {
    let total = content.lines().count();
    let mut shown = Vec::new();
    let mut bytes = 0;
    for (line, number) in content.lines().zip(1..).skip(first_line.saturating_sub(1)) {
        let line = format!("{number}\t{}", clipped(line));
        bytes += line.len() + 1;
        if bytes > MAX_RESULT_BYTES {
            shown.push(format!("[Of {total} lines. Read on with first_line {number}.]"));
            break;
        }
        shown.push(line);
    }
    if shown.is_empty() { format!("[The file has {total} lines.]") } else { shown.join("\n") }
}

fn replaced(content: &str, old: &str, new: &str) -> Said {
    // `read` shows no carriage returns, so a model cannot know to send them.
    let has_crlf = content.contains("\r\n")
        && !old.contains('\r')
        && (!old.contains('\n') || !content.contains(old));
    let as_in_file = |text: &str| {
        if has_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text.to_owned() }
    };
    let (old, new) = (as_in_file(old), as_in_file(new));
    match content.matches(&old).count() {
        1 => Ok(content.replacen(&old, &new, 1)),
        0 => Err(
            "`old` is not in the file; read it again and copy the text exactly, spaces included"
                .to_owned(),
        ),
        places => Err(format!(
            "`old` stands in {places} places; add neighbouring lines to single one out"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_needs_exactly_one_place() {
        assert_eq!(replaced("a b", "b", "c"), Ok("a c".into()));
        assert!(replaced("a a", "a", "c").unwrap_err().contains("2 places"));
        assert!(replaced("a", "b", "c").unwrap_err().contains("not in the file"));
    }

    #[test]
    fn an_edit_keeps_a_files_line_endings() {
        assert_eq!(replaced("a\r\nb\r\n", "a\nb", "x\ny"), Ok("x\r\ny\r\n".into()));
        assert_eq!(replaced("a\r\nb\r\n", "a", "x\ny"), Ok("x\r\ny\r\nb\r\n".into()));
    }

    #[test]
    fn a_long_file_says_where_to_read_on() {
        let shown = numbered(&format!("{}\n", "x".repeat(95)).repeat(500), 101);
        assert!(
            shown.starts_with("101\tx")
                && shown.ends_with("[Of 500 lines. Read on with first_line 261.]")
        );
    }
}
