//! Speaking to the runner: workflow commands, the step's summary and its outputs.
//!
//! The runner obeys `::name` at the start of a line of the log and `##[name]` anywhere in one, so
//! commands are switched off for the whole job, but for the moments in which we give one. All of
//! it goes to stderr, with the log, since the runner keeps no order between the two streams.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};

use crate::bot::Summary;
use crate::config::Environment;
use crate::door::exit::Exit;
use crate::github::{Annotation, AnnotationLevel};
use crate::secrets::scrub;
use crate::text::{one_line, printable};

/// GitHub shows no more of one level for a step.
const MAX_ANNOTATIONS: usize = 9;

pub struct Runner<'a> {
    env: &'a Environment,
    /// Switches commands on again. No test and no model gets to see it.
    password: String,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
    Notice,
}

impl<'a> Runner<'a> {
    pub fn start(env: &'a Environment) -> Self {
        let password = uuid::Uuid::new_v4().simple().to_string();
        eprintln!("::stop-commands::{password}");
        Self { env, password }
    }

    /// Ends a job that has nothing to do.
    pub fn pass(&self, why: &str) -> Result<Exit> {
        eprintln!("Nothing to do. {}", one_line(why, 1_000));
        self.summarise(&crate::bot::nothing_to_do(why))?;
        Ok(Exit::Done)
    }

    pub fn annotate(&self, level: Level, message: &str) {
        self.command(level, "title=mini-ork", message);
    }

    pub fn summarise(&self, markdown: &str) -> Result<()> {
        self.append("GITHUB_STEP_SUMMARY", &format!("{}\n\n", scrub(markdown)))
    }

    /// A later value of the same name takes the place of an earlier one.
    pub fn output(&self, name: &str, value: &str) -> Result<()> {
        self.append("GITHUB_OUTPUT", &format!("{name}={}\n", value.replace(['\r', '\n'], " ")))
    }

    /// `level` is that of the verdict's own annotation.
    pub fn report(&self, summary: &Summary, level: Level) -> Result<()> {
        let run = &summary.run;
        if run.judgement.is_some() {
            self.annotate(level, &summary.title);
            self.output("verdict", &summary.verdict.to_string())?;
        }
        for level in [Level::Error, Level::Warning, Level::Notice] {
            let of_level = summary.annotations.iter().filter(|it| Level::from(it.level) == level);
            for Annotation { path, start_line, end_line, message, .. } in
                of_level.take(MAX_ANNOTATIONS)
            {
                let file = escaped(path).replace(':', "%3A").replace(',', "%2C");
                let place =
                    format!("title=mini-ork,file={file},line={start_line},endLine={end_line}");
                self.command(level, &place, message);
            }
        }
        self.output("run-id", run.id.as_str())?;
        self.output("pull-request", &summary.pull.map_or_default(|pull| pull.to_string()))?;
        self.output("cost-usd", &format!("{:.4}", run.cost_usd))?;
        self.summarise(&summary.markdown)
    }

    /// In one write, so that no line of the log falls into the gap.
    fn command(&self, level: Level, properties: &str, message: &str) {
        let (password, message) = (&self.password, escaped(message));
        eprintln!("::{password}::\n::{level} {properties}::{message}\n::stop-commands::{password}");
    }

    fn append(&self, variable: &str, text: &str) -> Result<()> {
        let Some(file) = self.env.path(variable) else { return Ok(()) };
        let appended = File::options().append(true).create(true).open(&file);
        appended
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("writing to {variable}, {}", file.display()))
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        eprintln!("::{}::", self.password);
    }
}

impl From<AnnotationLevel> for Level {
    fn from(level: AnnotationLevel) -> Self {
        match level {
            AnnotationLevel::Failure => Self::Error,
            AnnotationLevel::Warning => Self::Warning,
            AnnotationLevel::Notice => Self::Notice,
        }
    }
}

fn escaped(text: &str) -> String {
    printable(&scrub(text)).replace('%', "%25").replace('\n', "%0A").replace("##[", "## [")
}
