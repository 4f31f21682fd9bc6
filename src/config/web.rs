//! Where people reach the service, and how they sign in there.

use std::fs;
use std::io::ErrorKind;

use anyhow::Result;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Environment, Home};
use crate::fault::bad_input;

const PUBLIC_URL: &str = "MINI_ORK_PUBLIC_URL";
const CLIENT_ID: &str = "MINI_ORK_CLIENT_ID";
const CLIENT_SECRET: &str = "MINI_ORK_CLIENT_SECRET";
const OPERATOR_TOKEN: &str = "MINI_ORK_OPERATOR_TOKEN";

const OPERATOR_TOKEN_FILE: &str = "operator-token";
/// Nothing limits guesses, so the token has to.
const MIN_TOKEN_BYTES: usize = 16;

/// The service's address as the world knows it. It may have a path.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PublicUrl(Url);

impl PublicUrl {
    /// Where GitHub sends someone back who has signed in.
    pub const CALLBACK: &str = "/sign-in/callback";

    /// `None` unless `text` is a web address with nothing after its path, and no password.
    pub fn parse(text: &str) -> Option<Self> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && (url.query(), url.fragment(), url.password()) == (None, None, None)
        };
        Url::parse(text).ok().filter(is_plain).map(Self)
    }

    pub fn from_env(env: &Environment) -> Result<Option<Self>> {
        let refusal =
            || bad_input!("{PUBLIC_URL} must be an address such as https://ork.example.com");
        env.get(PUBLIC_URL).map(|text| Self::parse(text).ok_or_else(refusal)).transpose()
    }

    /// `path` is empty, or starts with a slash.
    pub fn at(&self, path: &str) -> String {
        format!("{}{path}", self.0.as_str().trim_end_matches('/'))
    }

    pub fn as_url(&self) -> &Url {
        &self.0
    }
}

#[derive(Debug, Clone)]
pub struct Web {
    /// Without it, nothing on GitHub links to the pages.
    pub url: Option<PublicUrl>,
    /// Without it, only the operator can sign in.
    pub client: Option<OAuthClient>,
}

/// The App, as that which people sign in to.
#[derive(Debug, Clone)]
pub struct OAuthClient {
    pub id: String,
    pub secret: SecretString,
    /// As the App has it registered.
    pub callback: String,
}

/// What the set-up page keeps. An earlier release kept none of it.
#[derive(Default, Serialize, Deserialize)]
pub struct KeptWeb {
    pub public_url: Option<PublicUrl>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
}

impl Web {
    /// Each variable that is set takes the place of what was `kept`.
    pub(super) fn resolve(env: &Environment, kept: KeptWeb) -> Result<Self> {
        let given = |name| env.get(name).map(|value| value.trim().to_owned());
        let url = PublicUrl::from_env(env)?.or(kept.public_url);
        let (id, secret) =
            (given(CLIENT_ID).or(kept.client_id), given(CLIENT_SECRET).or(kept.client_secret));
        crate::secrets::remember(secret.as_deref().unwrap_or_default());
        let client = match (id, secret, &url) {
            (Some(id), Some(secret), Some(url)) => Some(OAuthClient {
                id,
                secret: secret.into(),
                callback: url.at(PublicUrl::CALLBACK),
            }),
            _ if given(CLIENT_ID).or(given(CLIENT_SECRET)).is_none() => None,
            _ => {
                return Err(bad_input!(
                    "signing in with GitHub needs all of {CLIENT_ID}, {CLIENT_SECRET} and {PUBLIC_URL}; see docs/pages.md"
                ));
            }
        };
        Ok(Self { url, client })
    }
}

/// What lets its holder see every run.
pub struct OperatorToken {
    pub secret: SecretString,
    /// The variable or the file that has it.
    pub source: String,
}

impl OperatorToken {
    /// From the environment, or else from a file in the run home that the first start writes.
    pub fn find_or_create(env: &Environment, home: &Home) -> Result<Self> {
        if let Some(token) = env.get(OPERATOR_TOKEN) {
            return Self::new(token, OPERATOR_TOKEN.to_owned());
        }
        let file = home.dir().join(OPERATOR_TOKEN_FILE);
        // Of two services that start at once in one home, the first to write wins.
        if !file.exists() {
            let draft = home.private_draft(&format!("{}\n", crate::secrets::generate()))?;
            match draft.persist_noclobber(&file) {
                Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => {
                    return Err(lost.into());
                }
                _ => {}
            }
        }
        let token = fs::read_to_string(&file)
            .map_err(|error| bad_input!("cannot read {}: {error}", file.display()))?;
        Self::new(&token, file.display().to_string())
    }

    fn new(token: &str, source: String) -> Result<Self> {
        let token = token.trim_start_matches('\u{feff}').trim();
        if token.len() < MIN_TOKEN_BYTES {
            return Err(bad_input!(
                "{source} must have at least {MIN_TOKEN_BYTES} characters; `openssl rand -hex 32` makes a good one"
            ));
        }
        crate::secrets::remember(token);
        Ok(Self { secret: token.into(), source })
    }
}
