//! The built-in agent's tools. Even reading a file happens inside the sandbox, so no path or link
//! that a model makes up is ever opened by the host.

use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use genai::chat::{Tool, ToolCall};
use serde::Deserialize;
use serde_json::{Value, json};

use super::edit::{self, Edited};
use crate::lanes::Attempt;
use crate::sandbox::{Command, Exit, Finished, Network, Stream};
use crate::secrets;
use crate::text::{one_line, shorten};

const MAX_RESULT_BYTES: usize = 16_000;
const MAX_FILE_BYTES: usize = 4 << 20;
const MAX_ARGUMENT_BYTES: usize = 100_000;
const FILE_TIME_LIMIT: Duration = Duration::from_secs(30);
const SHELL_TIME_LIMIT: Duration = Duration::from_mins(10);
const ONLY_WITH_EDITS: &[&str] = &["edit", "give_up"];
const NOT_SEARCHED: &[&str] = &[".git", "node_modules", "target", ".venv", "__pycache__"];

static DEFINITIONS: LazyLock<Vec<Definition>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("prompts/tools.json")).expect("the tools' definitions")
});

#[derive(Deserialize)]
struct Definition {
    name: String,
    description: String,
    schema: Value,
}

/// A misspelt `old` must not pass for an absent one, which would replace the whole file.
#[derive(Deserialize)]
#[serde(tag = "name", content = "arguments", rename_all = "snake_case", deny_unknown_fields)]
pub enum Call {
    Read { path: String, first_line: Option<usize>, lines: Option<usize> },
    Search { pattern: String, path: Option<String>, glob: Option<String> },
    Shell { command: String, seconds: Option<u64> },
    Edit { path: String, old: Option<String>, new: String, all: Option<bool> },
    GiveUp { reason: String },
}

/// What was wrong with a call. The model is told, and the conversation goes on.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Mistake(String);

pub struct Tools<'a>(&'a Attempt<'a>);

impl Call {
    pub fn may_write(&self) -> bool {
        matches!(self, Self::Edit { .. } | Self::Shell { .. })
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, subject) = match self {
            Self::Read { path, .. } => ("read", path),
            Self::Search { pattern, .. } => ("search", pattern),
            Self::Shell { command, .. } => ("shell", command),
            Self::Edit { path, .. } => ("edit", path),
            Self::GiveUp { reason } => ("give_up", reason),
        };
        write!(f, "{name} {}", one_line(subject, 200))
    }
}

impl<'a> Tools<'a> {
    pub fn new(attempt: &'a Attempt<'a>) -> Self {
        Self(attempt)
    }

    fn offered(&self) -> impl Iterator<Item = &'static Definition> {
        let keeps_edits = self.0.assignment.keeps_edits;
        DEFINITIONS
            .iter()
            .filter(move |tool| keeps_edits || !ONLY_WITH_EDITS.contains(&&*tool.name))
    }

    pub fn definitions(&self) -> Vec<Tool> {
        let define = |Definition { name, description, schema }: &Definition| {
            Tool::new(name.as_str()).with_description(description).with_schema(schema.clone())
        };
        self.offered().map(define).collect()
    }

    pub fn parse(&self, ToolCall { fn_name, fn_arguments, .. }: &ToolCall) -> Result<Call, String> {
        let names: Vec<_> = self.offered().map(|tool| tool.name.as_str()).collect();
        if !names.contains(&fn_name.as_str()) {
            return Err(format!("there is no such tool; you have {}", names.join(", ")));
        }
        let call = json!({"name": fn_name, "arguments": fn_arguments});
        serde_json::from_value(call).map_err(|error| one_line(&error.to_string(), 300))
    }

    /// An error is the sandbox's. A bad call is explained to the model instead.
    pub async fn run(&self, call: &Call) -> Result<String> {
        self.0.announce(&call.to_string());
        let result = match call {
            Call::Read { path, first_line, lines } => self.read(path, *first_line, *lines).await,
            Call::Search { pattern, path, glob } => {
                self.search(pattern, path.as_deref(), glob.as_deref()).await
            }
            Call::Shell { command, seconds } => self.shell(command, *seconds).await,
            Call::Edit { path, old, new, all } => {
                self.edit(path, old.as_deref().unwrap_or_default(), new, *all == Some(true)).await
            }
            Call::GiveUp { reason } => Ok(reason.clone()),
        };
        let result =
            result.or_else(|error| error.downcast().map(|Mistake(why)| format!("Error: {why}")))?;
        Ok(shorten(&secrets::scrub(&result), MAX_RESULT_BYTES + 200).into_owned())
    }

    async fn read(
        &self,
        path: &str,
        first_line: Option<usize>,
        lines: Option<usize>,
    ) -> Result<String> {
        let content = self.content_of(path).await?;
        if content.contains(&0) {
            return Ok(format!("[A binary file of {} bytes.]", content.len()));
        }
        let lines = lines.filter(|lines| *lines > 0).unwrap_or(usize::MAX);
        Ok(page(&String::from_utf8_lossy(&content), first_line.unwrap_or(1), lines))
    }

    async fn search(
        &self,
        pattern: &str,
        path: Option<&str>,
        glob: Option<&str>,
    ) -> Result<String> {
        let mut argv = vec!["grep".to_owned(), "-rnIHE".to_owned()];
        argv.extend(NOT_SEARCHED.iter().map(|dir| format!("--exclude-dir={dir}")));
        // grep holds a glob against a file's name alone.
        let name = glob.and_then(|glob| glob.rsplit('/').next()).filter(|name| !name.is_empty());
        argv.extend(name.map(|name| format!("--include={name}")));
        let path = path.filter(|path| !path.is_empty()).unwrap_or(".");
        argv.extend(["-e", pattern, "--", path].map(Into::into));
        let Finished { exit, output, .. } = self.start(Command::new(argv), |_, _| {}).await?;
        match exit {
            Exit::Code(0) => Ok(output.lines().map(edit::clipped).collect::<Vec<_>>().join("\n")),
            Exit::Code(1) => Ok("No line matches.".to_owned()),
            _ => Err(Mistake(format!("the search {exit}: {output}")).into()),
        }
    }

    async fn edit(&self, path: &str, old: &str, new: &str, everywhere: bool) -> Result<String> {
        let Edited { content, account } = if old.is_empty() {
            Edited { content: new.to_owned(), account: String::new() }
        } else {
            let content = String::from_utf8(self.content_of(path).await?)
                .map_err(|_| Mistake(format!("{path} is not UTF-8; change it with the shell")))?;
            edit::replace(&content, old, new, everywhere).map_err(Mistake)?
        };
        let write = script(r#"mkdir -p -- "$(dirname -- "$1")" && cat > "$1""#, path);
        let finished =
            self.start(Command { stdin: content.into_bytes(), ..write }, |_, _| {}).await?;
        if !finished.exit.is_success() {
            return Err(Mistake(finished.output).into());
        }
        Ok(format!("Wrote {path}. {account}").trim_end().to_owned())
    }

    async fn shell(&self, line: &str, seconds: Option<u64>) -> Result<String> {
        let command = Command {
            network: Network::AllowedHosts,
            time_limit: Some(
                seconds
                    .filter(|seconds| *seconds > 0)
                    .map_or(SHELL_TIME_LIMIT, Duration::from_secs),
            ),
            env: [("NO_COLOR".to_owned(), "1".to_owned())].into(),
            ..script(r#"exec "$(command -v bash || echo sh)" -c "$1""#, line)
        };
        let Finished { exit, output, refused_hosts, .. } = self.start(command, |_, _| {}).await?;
        let refused = match refused_hosts.as_slice() {
            [] => String::new(),
            hosts => format!(" The sandbox may not reach {}.", hosts.join(", ")),
        };
        Ok(format!("{}\n[The command {exit}.{refused}]", output.trim_end())
            .trim_start_matches('\n')
            .to_owned())
    }

    /// A file's bytes, or a directory's listing.
    async fn content_of(&self, path: &str) -> Result<Vec<u8>> {
        let show = format!(
            r#"if [ -d "$1" ]; then ls -Ap -- "$1"; else head -c {} -- "$1"; fi"#,
            MAX_FILE_BYTES + 1
        );
        let mut content = Vec::new();
        let keep = |stream, bytes: &[u8]| {
            content.extend(if stream == Stream::Stdout { bytes } else { &[] });
        };
        let finished = self.start(script(&show, path), keep).await?;
        match content.len() {
            _ if !finished.exit.is_success() => {
                Err(Mistake(finished.output.trim_end().to_owned()).into())
            }
            ..=MAX_FILE_BYTES => Ok(content),
            _ => {
                Err(Mistake(format!("{path} is over {} MiB; use the shell", MAX_FILE_BYTES >> 20))
                    .into())
            }
        }
    }

    async fn start(
        &self,
        mut command: Command,
        on_output: impl FnMut(Stream, &[u8]) + Send,
    ) -> Result<Finished> {
        // The kernel would refuse it.
        if command.argv.iter().any(|word| word.contains('\0') || word.len() > MAX_ARGUMENT_BYTES) {
            return Err(Mistake(format!(
                "an argument has a NUL or over {MAX_ARGUMENT_BYTES} bytes"
            ))
            .into());
        }
        command.time_limit.get_or_insert(FILE_TIME_LIMIT);
        self.0.run(self.0.assignment.view, &command, on_output).await
    }
}

/// The argument is `$1`, so the shell never reads it as code by mistake.
fn script(text: &str, argument: &str) -> Command {
    Command::new(["/bin/sh", "-c", text, "sh", argument])
}

fn page(content: &str, first_line: usize, lines: usize) -> String {
    let (total, skipped) = (content.lines().count(), first_line.saturating_sub(1));
    let mut bytes = 0;
    let fits = |line: &String| {
        bytes += line.len() + 1;
        bytes <= MAX_RESULT_BYTES
    };
    let mut shown: Vec<_> =
        edit::numbered(content).skip(skipped).take(lines).take_while(fits).collect();
    match skipped + shown.len() {
        _ if shown.is_empty() => shown.push(format!("[The file has {total} lines.]")),
        last if last < total => {
            shown.push(format!("[Of {total} lines. Read on with first_line {}.]", last + 1));
        }
        _ => {}
    }
    shown.join("\n")
}

#[cfg(test)]
mod tests {
    use super::page;

    #[test]
    fn a_long_file_says_where_to_read_on() {
        let shown = page(&format!("{}\n", "x".repeat(95)).repeat(500), 101, usize::MAX);
        assert!(shown.starts_with("101\tx"));
        assert!(shown.ends_with("[Of 500 lines. Read on with first_line 261.]"));
    }
}
