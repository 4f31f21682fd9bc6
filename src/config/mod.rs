//! Settings: the operator's, a repository's and the service's, and where state lives.

mod agents;
mod certify;
mod environment;
mod home;
mod provider;
mod repository;
mod safety;
mod service;
mod span;
mod web;
mod written_provider;
pub(crate) mod yaml;

pub use agents::{Agents, Budget};
pub use certify::{Certify, CertifyMode};
pub use environment::Environment;
pub use home::Home;
pub use provider::{Api, Cloud, Endpoint, Key, Model, Price, Provider};
pub use repository::{Commands, DeliveryKind, MergeMethod, Project, RepoSettings, Service};
pub use safety::{ForwardedPort, HumanGate, Isolation, Limits, Safety};
pub use service::{AppSettings, Owners};
pub use span::{Age, Span};
pub use web::{KeptWeb, OAuthClient, OperatorToken, PublicUrl, Web};

/// A key that loaded but has no effect, or a file that was passed over.
pub type Warning = String;
