//! What a run is given from memory when it begins. It keeps this, however often it is resumed.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Namespace;
use crate::recipe::NodeType;
use crate::store::RunId;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunContext {
    pub packs: Vec<Pack>,
    pub routes: Vec<Route>,
}

/// The lessons for one role, the weightiest first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pack {
    pub role: NodeType,
    pub nodes: Vec<String>,
    pub lessons: Vec<Given>,
}

/// A lesson as it was worded for a prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Given {
    pub id: String,
    pub namespace: Namespace,
    pub text: String,
    /// The last that taught it.
    pub run: RunId,
}

/// The order in which a role tries the providers of a lane.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub role: NodeType,
    pub lane: String,
    pub providers: Vec<String>,
    pub why: String,
}

impl RunContext {
    pub fn is_empty(&self) -> bool {
        self.packs.is_empty() && self.routes.is_empty()
    }

    pub fn lessons_of(&self, node: &str) -> &[Given] {
        let pack = self.packs.iter().find(|pack| pack.nodes.iter().any(|name| name == node));
        pack.map_or(&[], |pack| &pack.lessons)
    }

    /// The provider to try first, if routing chose one.
    pub fn provider_for(&self, role: NodeType, lane: &str) -> Option<&str> {
        let route = self.routes.iter().find(|route| route.role == role && route.lane == lane)?;
        route.providers.first().map(String::as_str)
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { role, lane, providers, why } = self;
        let first = providers.first().map_or("", String::as_str);
        write!(f, "{first} goes first as the {role} on the lane {lane}, since {why}")
    }
}
