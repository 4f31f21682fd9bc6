//! A GitHub bot that has a coding agent work on an issue, and judges the patch by running it.
//!
//! Modules are listed in layers, and imports only point down the list. `docs/architecture.md`
//! says why.

// Doors: the only code that prints or reads the environment.
mod action;
pub mod cli;
mod door;
pub mod service;

// Pages: what a browser shows of runs.
mod pages;

// Bot: what events mean, over a client that only speaks the API.
pub mod bot;
pub mod github;

// Engine: a run, from kickoff to delivery.
pub mod engine;

// Skills, which do not import each other.
pub mod lanes;
pub mod learning;
pub mod proof;

// Ground: processes, git and storage.
pub mod sandbox;
pub mod store;
pub mod workspace;

// Words: plain types and their parsers.
pub mod config;
pub mod event;
pub mod fault;
pub mod kickoff;
pub mod recipe;
pub mod secrets;
pub mod text;
pub mod verdict;

#[cfg(test)]
mod properties;
#[cfg(test)]
use properties::seeded;
