//! How a judgement ends.

use crate::fault::is_full_disk;
use crate::text::{count, one_line, printable, shorten};
use crate::verdict::{Finding, GateKind, GateResult, Level, Obstacle, Outcome};

const MAX_FINDINGS: usize = 10;
const MAX_OUTPUT_BYTES: usize = 2000;

/// An outcome with its reason.
#[derive(Debug, Clone)]
pub struct Ruling(Box<GateResult>);

/// Why a step did not hand over to the next.
#[derive(Debug)]
pub enum Stop {
    Ruled(Ruling),
    /// A fault of ours or of the machine.
    Fault(anyhow::Error),
}

pub type Step<T> = Result<T, Stop>;

impl Ruling {
    pub fn new(outcome: Outcome, summary: impl Into<String>) -> Self {
        Self(Box::new(GateResult::new("tests", GateKind::Verifier, outcome, summary)))
    }

    pub fn failed(summary: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self::new(Outcome::Failed, summary).then(next_step)
    }

    pub fn unmeasured(summary: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self::new(Outcome::Unmeasured, summary).then(next_step)
    }

    /// Always has a finding, because a better test is something an implementer can write.
    pub fn vacuous(summary: impl Into<String>, next_step: impl Into<String>) -> Self {
        let (summary, next_step) = (summary.into(), next_step.into());
        let finding = Finding::new(Level::Warning, format!("{summary} {next_step}"));
        Self::new(Outcome::Vacuous, summary).then(next_step).with([finding])
    }

    fn then(mut self, next_step: impl Into<String>) -> Self {
        self.0.next_step = Some(next_step.into());
        self
    }

    pub fn with(mut self, findings: impl IntoIterator<Item = Finding>) -> Self {
        let room = MAX_FINDINGS.saturating_sub(self.0.findings.len());
        self.0.findings.extend(findings.into_iter().take(room));
        self
    }

    pub fn because(mut self, obstacle: impl Into<Option<Obstacle>>) -> Self {
        self.0.obstacle = obstacle.into();
        self
    }

    pub fn obstacle(&self) -> Option<Obstacle> {
        self.0.obstacle
    }

    pub fn outcome(&self) -> Outcome {
        self.0.outcome
    }

    pub fn into_gate(self) -> GateResult {
        *self.0
    }
}

impl Stop {
    /// A full disk is the machine's state, which a person can mend, and not a fault.
    pub fn into_ruling(self) -> anyhow::Result<Ruling> {
        match self {
            Self::Ruled(ruling) => Ok(ruling),
            Self::Fault(error) if is_full_disk(&error) => Ok(full_disk()),
            Self::Fault(error) => Err(error),
        }
    }
}

impl From<Ruling> for Stop {
    fn from(ruling: Ruling) -> Self {
        Self::Ruled(ruling)
    }
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Fault(error)
    }
}

pub fn full_disk() -> Ruling {
    Ruling::unmeasured("The disk is full.", "Free some space, and try again.")
}

/// A finding that quotes what a command or a test printed.
pub fn quoting(level: Level, headline: &str, output: &str) -> Finding {
    let output = console::strip_ansi_codes(output);
    let text = format!("{headline}\n{}", shorten(output.trim(), MAX_OUTPUT_BYTES));
    Finding::new(level, printable(text.trim_end()))
}

/// `a`, or `a (and 2 other tests)`, to stand as the subject of a singular verb.
pub fn first_of<T: ToString>(items: impl IntoIterator<Item = T>, noun: &str) -> String {
    let mut items = items.into_iter();
    let first = one_line(&items.next().map_or_default(|item| item.to_string()), 160);
    match items.count() {
        0 => first,
        others => format!("{first} (and {})", count(others, &format!("other {noun}"))),
    }
}
