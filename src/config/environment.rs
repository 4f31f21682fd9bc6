//! The process environment as a value, so that only the doors read the real one.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use url::Url;

use crate::fault::bad_input;

#[derive(Clone, Default)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    /// An empty variable counts as unset, which is how CI systems spell a missing secret.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.0.insert(name.to_owned(), value.into());
        self
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from)
    }

    pub fn url(&self, name: &str) -> Result<Option<Url>> {
        let parse = |text| {
            let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            url.ok_or_else(|| {
                bad_input!("{name} is not a URL that starts with https:// or http://")
            })
        };
        self.get(name).map(parse).transpose()
    }

    /// The absolute directories of `PATH`, in order.
    pub fn search_path(&self) -> Vec<PathBuf> {
        let path = self.get("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin");
        std::env::split_paths(path).filter(|dir| dir.is_absolute()).collect()
    }

    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        self.search_path().into_iter().map(|dir| dir.join(name)).find(|file| file.is_file())
    }

    /// Where the user keeps mini-ork's settings for all projects.
    pub fn user_config_dir(&self) -> Option<PathBuf> {
        let default = || self.path("HOME").map(|home| home.join(".config"));
        Some(self.path("XDG_CONFIG_HOME").or_else(default)?.join("mini-ork"))
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(variables: I) -> Self {
        Self(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}
