//! Judging real changes with the real runners. Those that need more tools are in `heavy`.

mod blind;
mod case;
mod claims;
mod gates;
mod honesty;
mod integrity;
pub mod python;
mod runners;
pub mod rust;
mod settings;
mod size;
mod stages;
mod strength;
mod suite;
mod trouble;
mod verdicts;

pub use case::{Case, Files, Judged};
