//! AWS's Signature Version 4, as far as Bedrock's Messages API needs it.

use anyhow::{Context, Result};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use reqwest::header::AUTHORIZATION;
use serde::Deserialize;
use sha2::Sha256;
use url::Position;

use super::sensitive;
use crate::config::Environment;
use crate::secrets;
use crate::text::digest;

/// Named as `aws configure export-credentials` prints them.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Keys {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
}

impl Keys {
    pub fn from_env(env: &Environment) -> Result<Self> {
        let variable = |name| env.get(name).map(|value| value.trim().to_owned());
        let pair = variable("AWS_ACCESS_KEY_ID").zip(variable("AWS_SECRET_ACCESS_KEY"));
        let (access_key_id, secret_access_key) = pair.context(
            "set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or write \
             `api_key_command: [aws, configure, export-credentials]`",
        )?;
        let session_token = variable("AWS_SESSION_TOKEN");
        Ok(Self { access_key_id, secret_access_key, session_token }.remembered())
    }

    pub fn from_json(json: &str) -> Result<Self> {
        let keys = serde_json::from_str(json).ok().map(Self::remembered);
        keys.context("api_key_command printed JSON without an AccessKeyId and a SecretAccessKey")
    }

    fn remembered(self) -> Self {
        secrets::remember(&self.secret_access_key);
        secrets::remember(self.session_token.as_deref().unwrap_or_default());
        self
    }

    /// For a URL with no query, and no character in its path that needs escaping.
    pub fn sign(&self, request: &mut reqwest::Request, region: &str, now: Timestamp) -> Result<()> {
        let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
        let host = request.url()[Position::BeforeHost..Position::AfterPort].to_owned();
        let service =
            if host.starts_with("bedrock-mantle.") { "bedrock-mantle" } else { "bedrock" };
        let mut signed = vec![("host", &host), ("x-amz-date", &time)];
        signed.extend(self.session_token.as_ref().map(|token| ("x-amz-security-token", token)));

        let names = signed.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
        let lines = signed.iter().map(|(name, value)| format!("{name}:{value}\n"));
        let body = digest(request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default());
        let (method, path, lines) =
            (request.method(), request.url().path(), lines.collect::<Vec<_>>().concat());
        let canonical = format!("{method}\n{path}\n\n{lines}\n{names}\n{body}");
        let scope = format!("{}/{region}/{service}/aws4_request", now.strftime("%Y%m%d"));
        let statement = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", digest(canonical));

        let mut key = format!("AWS4{}", self.secret_access_key).into_bytes();
        for part in scope.split('/').chain([statement.as_str()]) {
            key = Hmac::<Sha256>::new_from_slice(&key)?
                .chain_update(part)
                .finalize()
                .into_bytes()
                .to_vec();
        }
        let (id, signature) = (&self.access_key_id, hex::encode(key));
        let authorization = format!(
            "AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}"
        );
        request.headers_mut().insert(AUTHORIZATION, sensitive(&authorization)?);
        for (name, value) in signed.into_iter().skip(1) {
            request.headers_mut().insert(name, sensitive(value)?);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_the_one_that_botocore_gives() {
        let keys =
            r#"{"AccessKeyId": "MADEUP", "SecretAccessKey": "made-up", "SessionToken": "session"}"#;
        let url = "https://bedrock-runtime.eu-west-1.amazonaws.com/anthropic/v1/messages";
        let mut request = reqwest::Request::new(reqwest::Method::POST, url.parse().unwrap());
        *request.body_mut() = Some(r#"{"model":"m"}"#.into());

        let now = "2027-01-02T03:04:05Z".parse().unwrap();
        Keys::from_json(keys).unwrap().sign(&mut request, "eu-west-1", now).unwrap();

        assert_eq!(
            request.headers()[AUTHORIZATION].to_str().unwrap(),
            "AWS4-HMAC-SHA256 Credential=MADEUP/20270102/eu-west-1/bedrock/aws4_request, \
             SignedHeaders=host;x-amz-date;x-amz-security-token, \
             Signature=35740b85b1764c4ce645769cb40c305b68c97266dcba32fdc86481652cfa6724"
        );
    }
}
