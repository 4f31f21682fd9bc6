//! Judging real changes with the real runners. Those that need more tools are in `heavy`.

mod case;
pub mod python;
mod verdicts;

pub use case::{Case, Files};
