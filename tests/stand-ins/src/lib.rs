//! Stand-ins for the services that mini-ork talks to, served on loopback.
//!
//! They are strict where the real services are, and each keeps a list of `violations()`: what a
//! client sent that the real service would refuse or silently ignore. A test ends by asserting
//! that the list is empty. Misusing a stand-in from a test, such as naming an issue that does not
//! exist, panics.

pub mod deployment;
pub mod github;
mod loopback;
pub mod model;
mod shared;
