//! Speaking GitHub's API, and nothing about what to say.
//!
//! octocrab does the transport and the App's authentication. Requests and answers are small types
//! of our own: its models demand fields that GitHub may leave out, and cannot parse `write`.

mod access;
mod app;
mod checks;
mod client;
mod comments;
mod commits;
mod error;
mod issues;
mod lfs;
pub mod manifest;
mod permissions;
mod pulls;
mod repository;
pub mod webhook;

pub use access::Access;
pub use app::App;
pub use checks::{
    Annotation, AnnotationLevel, Button, Check, CheckRun, Conclusion, Output, Progress,
};
pub use client::Client;
pub use comments::Comment;
pub use error::Error;
pub use issues::{Edit, Issue, IssueEvent, IssueEventKind, Label};
pub use permissions::Permission;
pub use pulls::{MergeGroup, NewPull, Pull};
pub use repository::{Fork, Repository, User};

/// Anything of which only the id matters.
#[derive(Debug, PartialEq, Eq, serde::Deserialize)]
struct Identified {
    id: i64,
}
