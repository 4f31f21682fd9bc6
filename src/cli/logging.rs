//! What is logged, and in what form.

use anyhow::Result;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::config::Environment;
use crate::fault::bad_input;
use crate::secrets::Scrubbed;

/// `default` is what is logged unless `MINI_ORK_LOG` says otherwise.
pub fn start(default: &str, env: &Environment) -> Result<()> {
    let targets: Targets = env
        .get("MINI_ORK_LOG")
        .unwrap_or(default)
        .parse()
        .map_err(|error| bad_input!("MINI_ORK_LOG: {error}; try `mini_ork=debug`"))?;
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_writer(|| Scrubbed(std::io::stderr()));
    let format = env.get("MINI_ORK_LOG_FORMAT").unwrap_or("text").trim().to_ascii_lowercase();
    let lines = match format.as_str() {
        "text" => lines.with_ansi(console::colors_enabled_stderr()).boxed(),
        "json" => lines.json().flatten_event(true).with_span_list(false).boxed(),
        _ => return Err(bad_input!("MINI_ORK_LOG_FORMAT must be `text` or `json`")),
    };
    tracing_subscriber::registry().with(lines).with(targets).init();
    Ok(())
}
