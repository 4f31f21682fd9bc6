//! Downloading Git LFS objects, by its batch API.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use axum::http::StatusCode;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Client, Error, Outage};
use crate::workspace::LfsPointer;

const MEDIA_TYPE: &str = "application/vnd.git-lfs+json";
const BATCH_SIZE: usize = 100;
const SILENCE_LIMIT: Duration = Duration::from_mins(1);

#[derive(Deserialize)]
struct Batch {
    objects: Vec<Object>,
}

#[derive(Deserialize)]
struct Object {
    oid: String,
    #[serde(default)]
    actions: HashMap<String, Link>,
}

#[derive(Deserialize)]
struct Link {
    href: String,
    #[serde(default)]
    header: HashMap<String, String>,
}

impl Client {
    /// Writes each object to its file, and only if it has the pointer's hash.
    pub async fn download_lfs(&self, wanted: &[(LfsPointer, PathBuf)]) -> anyhow::Result<()> {
        let http = self
            .server
            .egress
            .builder()?
            .user_agent("mini-ork")
            .read_timeout(SILENCE_LIMIT)
            .build()?;
        for part in wanted.chunks(BATCH_SIZE) {
            let (remote, objects): (_, Vec<_>) =
                (self.remote().await?, part.iter().map(|(it, _)| it).collect());
            let request = http
                .post(format!("{}/info/lfs/objects/batch", remote.url))
                .basic_auth("x-access-token", Some(remote.token.expose_secret()))
                .header("accept", MEDIA_TYPE)
                .header("content-type", MEDIA_TYPE)
                .body(
                    json!({"operation": "download", "transfers": ["basic"], "objects": objects})
                        .to_string(),
                );
            let batch: Batch = send(request).await?.json().await.map_err(Error::unavailable)?;
            for (pointer, file) in part {
                let object = batch.objects.iter().find(|object| object.oid == pointer.oid);
                let Link { href, header } = object
                    .and_then(|it| it.actions.get("download"))
                    .ok_or_else(|| refusal(pointer, "is not there"))?;
                let request = header
                    .iter()
                    .fold(http.get(href), |request, (name, value)| request.header(name, value));
                save(send(request).await?, pointer, file).await?;
            }
        }
        Ok(())
    }
}

async fn send(request: reqwest::RequestBuilder) -> Result<reqwest::Response, Error> {
    // A link's address may be a credential.
    let response = request.send().await.map_err(|error| Error::unavailable(error.without_url()))?;
    match response.status() {
        status if status.is_success() => Ok(response),
        status if status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS => {
            Err(Error::Refused { status, message: "Git LFS".to_owned() })
        }
        status => Err(Error::Unavailable {
            cause: Outage::Other(format!("Git LFS answered {status}")),
            retry_after: None,
        }),
    }
}

async fn save(
    mut response: reqwest::Response,
    pointer: &LfsPointer,
    file: &std::path::Path,
) -> anyhow::Result<()> {
    let dir = file.parent().unwrap_or(file);
    std::fs::create_dir_all(dir)?;
    let (mut draft, mut hash, mut bytes) =
        (tempfile::NamedTempFile::new_in(dir)?, Sha256::new(), 0);
    while bytes <= pointer.size
        && let Some(chunk) =
            response.chunk().await.map_err(|error| Error::unavailable(error.without_url()))?
    {
        draft.write_all(&chunk)?;
        hash.update(&chunk);
        bytes += chunk.len() as u64;
    }
    if hex::encode(hash.finalize()) != pointer.oid {
        return Err(refusal(pointer, "has other content than its pointer says").into());
    }
    draft.persist(file)?;
    Ok(())
}

fn refusal(pointer: &LfsPointer, what: &str) -> Error {
    Error::Refused {
        status: StatusCode::NOT_FOUND,
        message: format!("the LFS object {:.12} {what}", pointer.oid),
    }
}
