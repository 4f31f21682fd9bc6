//! Exit codes, which scripts and CI rely on.

use std::process::ExitCode;

use crate::fault::{is_bad_input, is_full_disk};
use crate::verdict::Verdict;

#[derive(Debug, Clone, Copy)]
pub enum Exit {
    Done,
    Verdict(Verdict),
    Waiting,
    BadInput,
    Fault,
    Interrupted,
    /// The exit code of the command that the relay ran.
    Relayed(i32),
}

impl From<&anyhow::Error> for Exit {
    fn from(error: &anyhow::Error) -> Self {
        if is_full_disk(error) {
            Self::Verdict(Verdict::Unverified)
        } else if is_bad_input(error) {
            Self::BadInput
        } else {
            Self::Fault
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Done | Exit::Verdict(Verdict::Proven) => 0,
            Exit::Verdict(Verdict::Refuted) => 1,
            Exit::Verdict(Verdict::Unverified) => 2,
            Exit::Verdict(Verdict::Vacuous) => 3,
            Exit::Waiting => 4,
            Exit::BadInput => 64,
            Exit::Fault => 70,
            Exit::Interrupted => 130,
            Exit::Relayed(code) => u8::try_from(code).unwrap_or(u8::MAX),
        })
    }
}
