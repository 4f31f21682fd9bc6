//! The App's key, and the installation tokens that it buys.

use std::collections::{BTreeSet, HashMap};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::KeyPair as _;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use serde_json::Value;

use super::refusal::Refusal;
use super::site::{App, now, random_hex};
use crate::shared::Shared;

const LONGEST_JWT_LIFE_SECONDS: i64 = 600;
const TOKEN_LIFE: SignedDuration = SignedDuration::from_hours(1);

/// The repositories that a token opens.
#[derive(Clone)]
pub(super) enum Reach {
    All,
    Only(BTreeSet<String>),
    Job {
        full_name: String,
        permissions: Vec<String>,
    },
    /// A person, by their login. The product only asks who they are and what they can read.
    User(String),
}

impl Reach {
    pub fn includes(&self, full_name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(full_names) => full_names.contains(full_name),
            Self::Job { full_name: own, .. } => own == full_name,
            Self::User(_) => false,
        }
    }

    /// Refuses an operation for which a job's token has no permission.
    pub fn permit(&self, operation_id: &str, writes: bool) -> Result<(), Refusal> {
        let Self::Job { permissions, .. } = self else { return Ok(()) };
        let any_of: &[&str] = match operation_id.split_once('/').unwrap_or_default() {
            ("checks", _) => &["checks"],
            ("issues", "create-comment" | "update-comment") => &["issues"],
            ("issues", _) => &["issues", "pull-requests"],
            ("pulls", "merge") | ("git", _) | ("repos", "compare-commits") => &["contents"],
            ("pulls", _) => &["pull-requests"],
            ("repos", "get-combined-status-for-ref") => &["statuses"],
            ("actions", _) => &["actions"],
            _ => return Ok(()),
        };
        let has = |name, level| permissions.contains(&format!("{name}: {level}"));
        if any_of.iter().any(|name| has(name, "write") || !writes && has(name, "read")) {
            return Ok(());
        }
        Err(Refusal::new(403, "Resource not accessible by integration"))
    }
}

struct Grant {
    reach: Reach,
    expires_at: Timestamp,
}

pub(super) struct Auth {
    pub private_key_pem: String,
    public_key: DecodingKey,
    grants: Shared<HashMap<String, Grant>>,
}

impl Auth {
    pub fn generate() -> Self {
        let key = KeyPair::generate(KeySize::Rsa2048).expect("an RSA key can be generated");
        Self {
            private_key_pem: pkcs1_pem(&key),
            public_key: DecodingKey::from_rsa_der(key.public_key().as_ref()),
            grants: Shared::default(),
        }
    }

    pub fn verify_jwt(&self, jwt: Option<&str>) -> Result<(), Refusal> {
        #[derive(Deserialize)]
        struct Claims {
            iss: Value,
            iat: i64,
            exp: i64,
        }

        let refuse = |message| Refusal::new(401, message);
        let validation = Validation::new(Algorithm::RS256);
        let Claims { iss, iat, exp } = jwt
            .and_then(|jwt| jsonwebtoken::decode(jwt, &self.public_key, &validation).ok())
            .ok_or_else(|| refuse("A JSON web token could not be decoded"))?
            .claims;

        let (app, now) = (App::Product, now().as_second());
        let issuer = iss.as_str().map_or_else(|| iss.to_string(), str::to_owned);
        if issuer != app.id().to_string() && issuer != app.client_id() {
            Err(refuse("'Issuer' claim ('iss') is not this App"))
        } else if iat > now {
            Err(refuse("'Issued at' claim ('iat') is in the future"))
        } else if exp <= now {
            Err(refuse("'Expiration time' claim ('exp') is in the past"))
        } else if exp > now + LONGEST_JWT_LIFE_SECONDS {
            Err(refuse("'Expiration time' claim ('exp') is too far in the future"))
        } else {
            Ok(())
        }
    }

    /// The token has the long form, whose length and punctuation a redactor must cope with.
    pub fn mint(&self, reach: Reach) -> (String, Timestamp) {
        let [header, claims, signature, tail] = [18, 170, 40, 24].map(random_hex);
        let token = format!("ghs_{}_{header}.{claims}.{signature}-_{tail}", App::Product.id());
        let expires_at = now() + TOKEN_LIFE;
        self.grants.lock().insert(token.clone(), Grant { reach, expires_at });
        (token, expires_at)
    }

    pub fn verify_token(&self, token: Option<&str>) -> Result<Reach, Refusal> {
        let token = token.ok_or_else(|| Refusal::new(401, "Requires authentication"))?;
        let grants = self.grants.lock();
        let grant = grants.get(token).filter(|grant| grant.expires_at > now());
        grant.map(|grant| grant.reach.clone()).ok_or_else(|| Refusal::new(401, "Bad credentials"))
    }

    pub fn expire_tokens(&self) {
        self.grants.lock().clear();
    }
}

/// GitHub hands out PKCS#1, which for a 2048-bit key is PKCS#8 less a header of fixed length.
fn pkcs1_pem(key: &KeyPair) -> String {
    const PKCS8_HEADER_BYTES: usize = 26;
    const BYTES_PER_LINE: usize = 48;
    const LABEL: &str = "RSA PRIVATE KEY";

    let pkcs8 = key.as_der().expect("a generated key can be encoded");
    let pkcs1 = &pkcs8.as_ref()[PKCS8_HEADER_BYTES..];
    let lines: Vec<_> =
        pkcs1.chunks(BYTES_PER_LINE).map(|line| BASE64_STANDARD.encode(line)).collect();
    format!("-----BEGIN {LABEL}-----\n{}\n-----END {LABEL}-----\n", lines.join("\n"))
}
