//! OpenAI's Codex, run headless.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use super::{Dialect, Launch, Said};
use crate::lanes::gateway::Pass;
use crate::lanes::{Attempt, Briefing};

pub struct Codex<'a>(Launch<'a>);

impl<'a> Codex<'a> {
    pub fn new(
        attempt: &Attempt<'_>,
        argv: &[String],
        pass: &'a Pass<'a>,
        briefing: Briefing,
    ) -> Result<Self> {
        let Briefing { text, images } = briefing;
        let mut launch = Launch::new(attempt, argv, Some(pass));
        let settings = settings(pass, &launch.view.shown_at.to_string_lossy(), &text);
        let names = images
            .iter()
            .enumerate()
            .map(|(index, image)| format!("image-{index}.{}", image.format));
        let names: Vec<_> = names.collect();
        let mut files: BTreeMap<_, _> =
            names.iter().cloned().zip(images.iter().map(|image| &*image.bytes)).collect();
        files.insert("config.toml".to_owned(), settings.as_bytes());
        let dir = launch.private_dir(attempt, &files)?;

        // Its own sandbox cannot start within ours, and is better than none.
        let own_sandbox = if attempt.assignment.sandbox.isolates() {
            "danger-full-access"
        } else {
            "workspace-write"
        };
        launch.args(["exec", "--json", "--ephemeral", "--skip-git-repo-check", "--ignore-rules"]);
        launch.args(names.iter().map(|name| format!("--image={dir}/{name}")));
        launch.args(pass.endpoint.model.name().map(|model| format!("--model={model}")));
        launch.args(["--sandbox", own_sandbox, "-"]);
        launch.env("CODEX_HOME", dir);
        launch.env("MINI_ORK_GATEWAY_KEY", &pass.token);
        Ok(Self(launch))
    }
}

/// An untrusted project's `.codex/` and `AGENTS.md` are not read. The gateway retries and keeps the
/// time, and sends nothing until an answer is whole.
fn settings(pass: &Pass<'_>, project: &str, notes: &str) -> String {
    let url = pass.url() + "/v1";
    let mut settings = toml::toml! {
        model_provider = "gateway"
        developer_instructions = notes
        approval_policy = "never"
        web_search = "disabled"
        check_for_update_on_startup = false
        analytics.enabled = false

        [features]
        apps = false
        hooks = false
        image_generation = false
        plugins = false

        [model_providers.gateway]
        name = "mini-ork"
        base_url = url
        env_key = "MINI_ORK_GATEWAY_KEY"
        wire_api = "responses"
        request_max_retries = 0
        stream_max_retries = 0
        stream_idle_timeout_ms = 3_600_000
    };
    let untrusted = toml::Table::from_iter([(
        project.to_owned(),
        toml::toml!(trust_level = "untrusted").into(),
    )]);
    settings.insert("projects".to_owned(), untrusted.into());
    settings.to_string()
}

impl Dialect for Codex<'_> {
    fn launch(&self) -> &Launch<'_> {
        &self.0
    }

    fn event_reader(&self) -> Option<fn(&Value) -> Option<Said>> {
        Some(read)
    }
}

fn read(event: &Value) -> Option<Said> {
    let item = &event["item"];
    match (event["type"].as_str()?, item["type"].as_str()) {
        ("item.completed", Some("agent_message")) => {
            Some(Said::Answer(item["text"].as_str()?.into()))
        }
        ("item.completed", Some("file_change")) => {
            Some(Said::Activity(format!("edit {}", item["changes"][0]["path"].as_str()?)))
        }
        ("item.started", Some("command_execution")) => {
            Some(Said::Activity(format!("shell {}", item["command"].as_str()?)))
        }
        ("turn.failed", _) => Some(Said::Failure(event["error"]["message"].as_str()?.into())),
        _ => None,
    }
}
