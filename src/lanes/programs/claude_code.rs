//! Anthropic's Claude Code, run headless.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Dialect, Launch, Said};
use crate::lanes::gateway::Pass;
use crate::lanes::images::Image;
use crate::lanes::{Attempt, Briefing};

/// `--setting-sources user` is what keeps a repository's `.claude/` and `.mcp.json` from running
/// hooks or redirecting calls. Neither `--bare` nor `--safe-mode` does.
const FLAGS: &str = "--print --input-format stream-json --output-format stream-json --verbose \
                     --no-session-persistence --setting-sources user --strict-mcp-config \
                     --disable-slash-commands --permission-mode dontAsk";

/// The gateway retries and keeps the time, and sends nothing until an answer is whole.
const VARIABLES: &[(&str, &str)] = &[
    ("CLAUDE_CODE_MAX_RETRIES", "0"),
    ("API_TIMEOUT_MS", "3600000"),
    ("API_FORCE_IDLE_TIMEOUT", "0"),
    ("CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS", "3600000"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
];

pub struct ClaudeCode<'a> {
    launch: Launch<'a>,
    images: Vec<Image>,
}

impl<'a> ClaudeCode<'a> {
    pub fn new(
        attempt: &Attempt<'_>,
        argv: &[String],
        pass: &'a Pass<'a>,
        briefing: Briefing,
    ) -> Result<Self> {
        let mut launch = Launch::new(attempt, argv, Some(pass));
        let notes = BTreeMap::from([("notes.md".to_owned(), briefing.text.as_bytes())]);
        let dir = launch.private_dir(attempt, &notes)?;
        let tools = if attempt.assignment.keeps_edits {
            "Bash,Read,Grep,Glob,Edit,Write"
        } else {
            "Bash,Read,Grep,Glob"
        };
        launch.args(FLAGS.split_whitespace());
        launch.args(["--tools", tools, "--allowedTools", tools]);
        launch.args(["--append-system-prompt-file", &format!("{dir}/notes.md")]);
        launch.args(pass.endpoint.model.name().map(|model| format!("--model={model}")));

        for (name, value) in VARIABLES {
            launch.env(name, *value);
        }
        launch.env("CLAUDE_CONFIG_DIR", dir);
        launch.env("ANTHROPIC_BASE_URL", pass.url());
        launch.env(
            if pass.is_subscription { "CLAUDE_CODE_OAUTH_TOKEN" } else { "ANTHROPIC_API_KEY" },
            &pass.token,
        );
        if pass.endpoint.cloud.is_some() {
            launch.env("CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", "1");
        }
        Ok(Self { launch, images: briefing.images })
    }
}

impl Dialect for ClaudeCode<'_> {
    fn launch(&self) -> &Launch<'_> {
        &self.launch
    }

    fn stdin(&self, conversation: &str) -> Vec<u8> {
        let images = self.images.iter().map(|image| {
            let source =
                json!({"type": "base64", "media_type": image.media_type(), "data": image.base64()});
            json!({"type": "image", "source": source})
        });
        let content: Vec<_> =
            images.chain([json!({"type": "text", "text": conversation})]).collect();
        format!("{}\n", json!({"type": "user", "message": {"role": "user", "content": content}}))
            .into()
    }

    fn event_reader(&self) -> Option<fn(&Value) -> Option<Said>> {
        Some(read)
    }
}

fn read(event: &Value) -> Option<Said> {
    match event["type"].as_str()? {
        // Its `subtype` is `success` even after an error.
        "result" if event["is_error"] == false => {
            Some(Said::Answer(event["result"].as_str()?.into()))
        }
        "result" => {
            let causes = [&event["result"], &event["errors"][0], &event["subtype"]];
            Some(Said::Failure(causes.into_iter().find_map(Value::as_str)?.into()))
        }
        "assistant" => {
            let call = event["message"]["content"]
                .as_array()?
                .iter()
                .find(|block| block["type"] == "tool_use")?;
            let subject = ["command", "file_path", "pattern"]
                .iter()
                .find_map(|key| call["input"][key].as_str());
            Some(Said::Activity(format!("{} {}", call["name"].as_str()?.to_lowercase(), subject?)))
        }
        _ => None,
    }
}
