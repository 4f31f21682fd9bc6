//! Speaking GitHub's API, and nothing about what to say.
//!
//! octocrab does the transport and the App's authentication. Requests and answers are small types
//! of our own: its models demand fields that GitHub may leave out, and cannot parse `write`.

mod app;
mod checks;
mod client;
mod comments;
mod error;
mod pulls;
mod repository;
pub mod webhook;

pub use app::App;
pub use checks::{Annotation, AnnotationLevel, Check, CheckRun, Conclusion, Output, Progress};
pub use client::Client;
pub use comments::Comment;
pub use error::Error;
pub use pulls::{NewPull, Pull};
pub use repository::{Repository, User};
