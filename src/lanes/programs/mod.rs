//! Agents that are programs of their own, run in the sandbox with the prompt on stdin.

mod claude_code;
mod codex;
mod executable;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::TempDir;

pub use self::claude_code::ClaudeCode;
pub use self::codex::Codex;
pub use self::executable::Executable;
use super::gateway::Pass;
use super::{Attempt, NoAnswer};
use crate::config::Provider;
use crate::sandbox::{Access, Command, Excerpt, Mount, Network, Stream, View};
use crate::text::one_line;

/// An event that is longer is a tool's whole output, and is skipped. A longer answer is refused.
const MAX_EVENT_BYTES: usize = 8 << 20;

/// How one program is started and understood.
pub trait Dialect: Send + Sync {
    fn launch(&self) -> &Launch<'_>;

    fn stdin(&self, conversation: &str) -> Vec<u8> {
        conversation.into()
    }

    /// Absent for a program whose whole stdout is its answer.
    fn event_reader(&self) -> Option<fn(&Value) -> Option<Said>> {
        None
    }
}

/// What one line of a program's JSON output means.
pub enum Said {
    Activity(String),
    Answer(String),
    Failure(String),
}

pub struct Launch<'a> {
    view: View,
    command: Command,
    pass: Option<&'a Pass<'a>>,
    private_dir: Option<TempDir>,
}

pub struct Program<'a> {
    dialect: Box<dyn Dialect + 'a>,
    attempt: &'a Attempt<'a>,
    /// A program remembers nothing, so a request for repair comes with all that went before.
    conversation: String,
}

/// The program that `provider` needs, and the npm package that has it.
pub fn from_npm(provider: &Provider) -> Option<(&str, &'static str)> {
    match provider {
        Provider::ClaudeCode { command, .. } => {
            Some((command.first()?, "@anthropic-ai/claude-code"))
        }
        Provider::Codex { command, .. } => Some((command.first()?, "@openai/codex")),
        Provider::BuiltIn(_) | Provider::Executable { .. } => None,
    }
}

impl<'a> Launch<'a> {
    fn new(attempt: &Attempt<'_>, argv: &[String], pass: Option<&'a Pass<'a>>) -> Self {
        let mut view = attempt.assignment.view.clone();
        view.tools.extend(argv.iter().map(PathBuf::from).filter(|path| path.is_absolute()));
        let host_port = pass.map(|pass| pass.port);
        let command = Command { network: Network::AllowedHosts, host_port, ..Command::new(argv) };
        Self { view, command, pass, private_dir: None }
    }

    fn args(&mut self, args: impl IntoIterator<Item = impl Into<String>>) {
        self.command.argv.extend(args.into_iter().map(Into::into));
    }

    /// These win over the repository's own variables.
    fn env(&mut self, name: &str, value: impl Into<String>) {
        self.command.private_env.insert(name.to_owned(), value.into());
    }

    /// Gives the program a directory for its settings that holds `files` and that no earlier agent
    /// could write to, as it could to the home. Returns where the program sees it.
    fn private_dir(
        &mut self,
        attempt: &Attempt<'_>,
        files: &BTreeMap<String, &[u8]>,
    ) -> Result<String> {
        let dir = self.private_dir.insert(crate::sandbox::private_dir()?).path();
        for (name, content) in files {
            std::fs::write(dir.join(name), content)?;
        }
        let inside = if attempt.assignment.sandbox.isolates() {
            Path::new("/run/mini-ork/agent")
        } else {
            dir
        };
        self.view.mounts.push(Mount::new(dir, inside, Access::ReadWrite));
        Ok(inside.to_string_lossy().into_owned())
    }
}

impl<'a> Program<'a> {
    pub fn new(dialect: impl Dialect + 'a, attempt: &'a Attempt<'a>) -> Self {
        Self { dialect: Box::new(dialect), attempt, conversation: String::new() }
    }

    pub async fn reply_to(&mut self, message: &str) -> Result<String> {
        self.conversation.push_str(message);
        let Launch { view, command, pass, .. } = self.dialect.launch();
        let command = Command { stdin: self.dialect.stdin(&self.conversation), ..command.clone() };
        let mut events = self.dialect.event_reader().map(|read| Events::new(self.attempt, read));
        let (mut stdout, mut stderr) = (Vec::new(), Excerpt::default());
        let keep = |stream, bytes: &[u8]| match (stream, &mut events) {
            (Stream::Stdout, Some(events)) => events.push(bytes),
            (Stream::Stdout, None) if stdout.len() > MAX_EVENT_BYTES => {}
            (Stream::Stdout, None) => stdout.extend_from_slice(bytes),
            (Stream::Stderr, _) => stderr.push(bytes),
        };
        let exit = self.attempt.run(view, &command, keep).await?.exit;

        if stdout.len() > MAX_EVENT_BYTES {
            let limit = MAX_EVENT_BYTES >> 20;
            return Err(NoAnswer::failed(format!("its answer is over the limit of {limit} MiB")));
        }
        let (stdout, stderr) = (String::from_utf8_lossy(&stdout).into_owned(), stderr.into_text());
        if !(stdout.is_empty() && stderr.is_empty()) {
            self.attempt.transcribe(
                &json!({"exit": exit.to_string(), "stdout": stdout, "stderr": stderr}),
            )?;
        }
        let failure = match events.map_or(Ok(Some(Said::Answer(stdout))), Events::end)? {
            Some(Said::Answer(answer)) if exit.is_success() => {
                self.conversation.extend(["\n\nYou answered:\n\n", &answer, "\n\n"]);
                return Ok(answer);
            }
            Some(Said::Failure(cause)) => Some(cause),
            _ => stderr.trim_end().lines().last().map(Into::into),
        };
        let cause = pass.and_then(Pass::last_refusal).map(|fault| fault.to_string()).or(failure);
        let cause = cause.map_or_default(|cause| format!(": {}", one_line(&cause, 400)));
        let in_vain = if exit.is_success() { " and no answer" } else { "" };
        Err(NoAnswer::failed(format!("the program {exit}{in_vain}{cause}")))
    }
}

/// Reads a program's output as it comes, one JSON object to a line.
struct Events<'a> {
    attempt: &'a Attempt<'a>,
    read: fn(&Value) -> Option<Said>,
    line: Vec<u8>,
    /// The last answer or failure, unless the transcript could not be written.
    outcome: Result<Option<Said>>,
}

impl<'a> Events<'a> {
    fn new(attempt: &'a Attempt<'a>, read: fn(&Value) -> Option<Said>) -> Self {
        Self { attempt, read, line: Vec::new(), outcome: Ok(None) }
    }

    fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.line.len() <= MAX_EVENT_BYTES {
                self.line.extend(piece);
            }
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        let (Ok(event), Ok(outcome)) = (serde_json::from_slice(&line), &mut self.outcome) else {
            return;
        };
        match (self.read)(&event) {
            Some(Said::Activity(activity)) => self.attempt.announce(&activity),
            Some(said) => *outcome = Some(said),
            None => {}
        }
        if let Err(error) = self.attempt.transcribe(&event) {
            self.outcome = Err(error);
        }
    }

    fn end(mut self) -> Result<Option<Said>> {
        self.end_line();
        self.outcome
    }
}
