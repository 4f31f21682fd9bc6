//! The `executable` provider: the operator's own program, run in the sandbox.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::{Assignment, NoAnswer};
use crate::sandbox::{Command, Excerpt, Network, Stream};
use crate::text::one_line;

pub struct Executable<'a> {
    argv: &'a [String],
    assignment: &'a Assignment<'a>,
    /// A program remembers nothing, so a request for repair comes with all that went before.
    conversation: String,
}

impl<'a> Executable<'a> {
    pub fn new(argv: &'a [String], assignment: &'a Assignment<'a>) -> Self {
        Self { argv, assignment, conversation: String::new() }
    }

    pub async fn reply_to(&mut self, message: &str) -> Result<String> {
        let Assignment { node, node_type, round, sandbox, .. } = *self.assignment;
        self.conversation.push_str(message);

        let mut view = self.assignment.view.clone();
        view.tools.extend(self.argv.iter().map(PathBuf::from).filter(|path| path.is_absolute()));
        let env = [
            ("MINI_ORK_NODE", node.to_owned()),
            ("MINI_ORK_NODE_TYPE", node_type.to_string()),
            ("MINI_ORK_ROUND", round.to_string()),
        ];
        let command = Command {
            env: env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            stdin: self.conversation.clone().into_bytes(),
            network: Network::AllowedHosts,
            ..Command::new(self.argv)
        };
        let (mut stdout, mut stderr) = (Excerpt::default(), Excerpt::default());
        let keep = |stream, bytes: &[u8]| match stream {
            Stream::Stdout => stdout.push(bytes),
            Stream::Stderr => stderr.push(bytes),
        };
        let exit = sandbox.stream(&view, &command, keep).await?.exit;

        let (stdout, stderr) = (stdout.into_text(), stderr.into_text());
        if !(stdout.is_empty() && stderr.is_empty()) {
            let entry = json!({"exit": exit.to_string(), "stdout": stdout, "stderr": stderr});
            self.assignment.transcribe(&entry)?;
        }
        if !exit.is_success() {
            let last_words =
                stderr.trim_end().lines().last().map(|line| format!(": {}", one_line(line, 300)));
            return Err(NoAnswer::ProviderFailed(format!(
                "the program {exit}{}",
                last_words.unwrap_or_default()
            ))
            .into());
        }
        self.conversation.extend(["\n\nYou answered:\n\n", &stdout, "\n\n"]);
        Ok(stdout)
    }
}
