//! What the command line and the Action both need, so that neither takes it from the other.

pub mod exit;
pub mod kickoff;
pub mod operator;
pub mod signals;
pub mod stderr;
