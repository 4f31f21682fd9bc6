//! Live progress on stderr: a line for each finished step, and a spinner for the current one.

use std::sync::Arc;
use std::time::Duration;

use console::style;
use indicatif::{ProgressBar, ProgressStyle};

use super::terminal::{mark, say};
use crate::engine::Observer;
use crate::event::Event;
use crate::text::one_line;

const MAX_LINE_CHARS: usize = 400;

/// The spinner goes when this is dropped. Where stderr is no terminal, it never shows.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start() -> Self {
        let template =
            ProgressStyle::with_template("{spinner:.cyan} {prefix:<12} {elapsed:.dim} {wide_msg}");
        let spinner = ProgressBar::new_spinner().with_style(template.expect("a valid template"));
        spinner.enable_steady_tick(Duration::from_millis(100));
        Self(spinner)
    }

    pub fn observer(&self) -> Observer {
        let spinner = self.0.clone();
        Arc::new(move |event| show(&spinner, event))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

fn show(spinner: &ProgressBar, event: &Event) {
    let step = |mark: console::StyledObject<&str>, name: &str, round: u32, text: &str| {
        let round = if round > 1 { format!("(round {round}) ") } else { String::new() };
        format!("{} {name:<12} {round}{}", mark.for_stderr(), one_line(text, MAX_LINE_CHARS))
    };
    let line = match event {
        Event::NodeStarted { node, .. } => {
            spinner.set_prefix(node.clone());
            spinner.set_message("");
            return spinner.reset_elapsed();
        }
        Event::Activity { detail } if spinner.is_hidden() => {
            format!("  {:<12} {}", spinner.prefix(), one_line(detail, MAX_LINE_CHARS))
        }
        Event::Activity { detail } => return spinner.set_message(one_line(detail, MAX_LINE_CHARS)),
        Event::Started { .. } => style(event).for_stderr().bold().to_string(),
        Event::NodeFinished { node, round, summary } => {
            step(style("✓").green(), node, *round, summary)
        }
        Event::NodeFailed { node, round, cause } => step(style("!").yellow(), node, *round, cause),
        Event::Gate { round, gate } if !gate.is_idle() => {
            step(mark(gate.outcome), &gate.name, *round, &gate.summary)
        }
        Event::Gate { .. } | Event::Judged { .. } | Event::Settled { .. } => return,
    };
    spinner.suspend(|| say(&line));
}
