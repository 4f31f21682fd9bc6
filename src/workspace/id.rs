//! Object ids, typed so that a commit is never compared with a tree.

use std::fmt;
use std::str::FromStr;

use git2::{ObjectFormat, Oid};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

macro_rules! object_id {
    ($name:ident) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name(pub(super) Oid);

        impl $name {
            /// The seven digits that people quote.
            pub fn short(self) -> String {
                format!("{:.7}", self.0.to_string())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = git2::Error;

            fn from_str(hex: &str) -> Result<Self, Self::Err> {
                parse_whole(hex).map(Self)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

object_id!(CommitId);
object_id!(TreeId);

/// libgit2 would pad an abbreviated id with zeros.
fn parse_whole(hex: &str) -> Result<Oid, git2::Error> {
    match hex.len() {
        40 => Oid::from_str_ext(hex, ObjectFormat::Sha1),
        64 => Oid::from_str_ext(hex, ObjectFormat::Sha256),
        _ => Err(git2::Error::from_str("not a whole object id")),
    }
}
