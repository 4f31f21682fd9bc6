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
mod progress;
mod pulls;
mod quota;
mod repository;
mod rules;
mod server;
mod sign_in;
pub mod webhook;

pub use access::Access;
pub use app::App;
pub use checks::{Annotation, AnnotationLevel, Button, CheckRun, Conclusion, Output};
pub use client::Client;
pub use comments::Comment;
pub use error::{Error, Outage};
pub use issues::{Edit, Issue, IssueEvent, IssueEventKind, Label};
pub use permissions::Permission;
pub use progress::{Check, Checks, Progress, Suite};
pub use pulls::{MergeGroup, NewPull, Pull};
pub use quota::{Quota, Quotas};
pub use repository::{Fork, Repository, User};
pub use server::Server;
pub use sign_in::{Person, SignIn};

/// Anything of which only the id matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
struct Identified {
    id: i64,
}
