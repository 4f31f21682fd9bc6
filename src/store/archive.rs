//! The object store that holds evidence for several machines.
//!
//! An object is named by its run and its content, and never changes. So a holder that has been
//! deposed can add objects that nothing refers to, but cannot spoil one.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, ObjectStoreScheme};
use url::Url;

use super::RunId;
use crate::config::Environment;
use crate::fault::bad_input;
use crate::text::digest;

pub(super) const URL: &str = "MINI_ORK_EVIDENCE_URL";
/// Put before a cloud's variable, it keeps the store's keys apart from a model provider's.
const OWN: &str = "MINI_ORK_EVIDENCE_";
const CLOUDS: [&str; 3] = ["AWS_", "GOOGLE_", "AZURE_"];

/// Cheap to clone.
#[derive(Clone)]
pub struct Archive {
    objects: Arc<dyn ObjectStore>,
    prefix: Path,
    /// What of it is on this machine: its directory, or the files with its keys.
    pub(super) private: Vec<PathBuf>,
}

impl Archive {
    /// The one that `MINI_ORK_EVIDENCE_URL` names, if that is set. Nothing is sent to it yet.
    pub fn locate(env: &Environment) -> Result<Option<Self>> {
        let Some(written) = env.get(URL) else { return Ok(None) };
        let unknown = || {
            bad_input!(
                "{URL} must be s3://bucket/prefix, gs://bucket/prefix, az://container/prefix or file:///directory"
            )
        };
        let url = Url::parse(written.trim()).map_err(|_| unknown())?;
        let (scheme, prefix) = ObjectStoreScheme::parse(&url).map_err(|_| unknown())?;
        if scheme == ObjectStoreScheme::Local {
            let disk = LocalFileSystem::new().with_fsync(true);
            let private = vec![url.to_file_path().map_err(|()| unknown())?];
            return Ok(Some(Self { objects: Arc::new(disk), prefix, private }));
        }
        ensure!(!matches!(scheme, ObjectStoreScheme::Memory | ObjectStoreScheme::Http), unknown());
        let options = options(env);
        let private = options.iter().map(|(_, value)| PathBuf::from(value));
        let private = private.filter(|path| path.is_absolute() && path.is_file()).collect();
        let (objects, prefix) = object_store::parse_url_opts(&url, options)
            .map_err(|error| bad_input!("{URL}: {error}"))?;
        Ok(Some(Self { objects: objects.into(), prefix, private }))
    }

    /// Writes, reads and deletes an object, so that a wrong key or bucket shows before a run needs it.
    pub async fn try_out(&self) -> Result<()> {
        let probe = self.prefix.clone().join(format!("probe-{}", uuid::Uuid::new_v4().simple()));
        let tried = async {
            self.objects.put(&probe, "mini-ork".into()).await?;
            self.objects.get(&probe).await?.bytes().await?;
            self.objects.delete(&probe).await
        };
        tried.await.map_err(|error| {
            bad_input!("cannot use {URL}: {error}; docs/operating.md lists its variables")
        })
    }

    pub(super) async fn put(&self, run: &RunId, sha256: &str, content: Vec<u8>) -> Result<()> {
        let place = self.of(run).join(sha256);
        self.objects.put(&place, content.into()).await.context("storing evidence")?;
        Ok(())
    }

    pub(super) async fn get(&self, run: &RunId, sha256: &str) -> Result<Vec<u8>> {
        let place = self.of(run).join(sha256);
        let content = async { self.objects.get(&place).await?.bytes().await };
        let content = content.await.context("fetching evidence")?;
        ensure!(digest(&content) == sha256, "the object {place} of {URL} has been altered");
        Ok(content.into())
    }

    pub(super) async fn remove(&self, run: &RunId) -> Result<()> {
        let places = self.objects.list(Some(&self.of(run))).map_ok(|object| object.location);
        let mut deletions = self.objects.delete_stream(places.boxed());
        while let Some(deletion) = deletions.next().await {
            match deletion {
                // Another machine is removing them too.
                Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(error).context("removing evidence"),
            }
        }
        // Only a directory is left over when it is empty, and one that is not stays.
        if let Some(dir) = self.private.first().filter(|path| path.is_dir()) {
            std::fs::remove_dir(dir.join(run.as_str())).ok();
        }
        Ok(())
    }

    fn of(&self, run: &RunId) -> Path {
        self.prefix.clone().join(run.as_str())
    }
}

/// The clouds' variables: those marked as ours if there are any, and otherwise the usual ones.
fn options(env: &Environment) -> Vec<(&str, &str)> {
    let marked_with = |mark: &str| -> Vec<_> {
        env.variables()
            .filter_map(|(name, value)| Some((name.strip_prefix(mark)?, value)))
            .filter(|(name, value)| {
                !value.is_empty() && CLOUDS.iter().any(|it| name.starts_with(it))
            })
            .collect()
    };
    Some(marked_with(OWN)).filter(|own| !own.is_empty()).unwrap_or_else(|| marked_with(""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stores_own_variables_are_never_mixed_with_a_model_providers() {
        let shared = Environment::from_iter([("AWS_SESSION_TOKEN", "a"), ("TOKEN", "b")]);
        assert_eq!(options(&shared), [("AWS_SESSION_TOKEN", "a")]);

        let own = shared.with("MINI_ORK_EVIDENCE_AWS_ACCESS_KEY_ID", "c").with(URL, "s3://bucket");
        assert_eq!(options(&own), [("AWS_ACCESS_KEY_ID", "c")]);
    }
}
