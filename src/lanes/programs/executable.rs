//! The operator's own program.

use super::{Dialect, Launch};
use crate::config::Api;
use crate::lanes::Attempt;
use crate::lanes::gateway::Pass;

pub struct Executable<'a>(Launch<'a>);

impl<'a> Executable<'a> {
    pub fn new(attempt: &Attempt<'_>, argv: &[String], pass: Option<&'a Pass<'a>>) -> Self {
        let mut launch = Launch::new(attempt, argv, pass);
        launch.env("MINI_ORK_NODE", attempt.assignment.node);
        launch.env("MINI_ORK_NODE_TYPE", attempt.assignment.node_type.to_string());
        launch.env("MINI_ORK_ROUND", attempt.assignment.round.to_string());
        if let Some(pass) = pass {
            // The maker's own library finds these, so most programs need no change.
            let (url_variable, path, key_variable) = match pass.endpoint.api {
                Api::Anthropic => ("ANTHROPIC_BASE_URL", "", "ANTHROPIC_API_KEY"),
                Api::OpenAiChat | Api::OpenAiResponses => {
                    ("OPENAI_BASE_URL", "/v1", "OPENAI_API_KEY")
                }
                Api::Gemini => ("GOOGLE_GEMINI_BASE_URL", "", "GEMINI_API_KEY"),
            };
            launch.env(url_variable, pass.url() + path);
            launch.env(key_variable, &pass.token);
            launch.env("MINI_ORK_GATEWAY_URL", pass.url());
            launch.env("MINI_ORK_GATEWAY_KEY", &pass.token);
            launch.env("MINI_ORK_MODEL", pass.endpoint.model.name().unwrap_or_default());
        }
        Self(launch)
    }
}

impl Dialect for Executable<'_> {
    fn launch(&self) -> &Launch<'_> {
        &self.0
    }
}
