//! The App's user authorisation flow, which tells who someone is and what they can read.
//!
//! Their token is used for that and then dropped, so it is never stored.

use std::collections::BTreeSet;

use axum::http::header::ACCEPT;
use axum::http::{Method, StatusCode};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::app::Installation;
use super::client::{all_pages, encoded, send};
use super::server::Builder;
use super::{Error, Identified, Server, User};
use crate::config::OAuthClient;

pub struct SignIn {
    pub client: OAuthClient,
    pub server: Server,
}

pub struct Person {
    pub login: String,
    /// Those with the App to which they were given access. That leaves out most public ones.
    pub repositories: BTreeSet<i64>,
}

impl SignIn {
    /// Where to send a browser. Only someone who has `verifier` can use the code that it brings back.
    pub fn authorize_url(&self, state: &str, verifier: &str) -> String {
        format!(
            "{}/login/oauth/authorize?client_id={}&redirect_uri={}&state={}&code_challenge={}&code_challenge_method=S256",
            self.server.web_url(""),
            encoded(&self.client.id),
            encoded(&self.client.callback),
            encoded(state),
            BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier)),
        )
    }

    pub async fn person(&self, code: &str, verifier: &str) -> Result<Person, Error> {
        #[derive(Deserialize)]
        struct Installations {
            installations: Vec<Installation>,
        }
        #[derive(Deserialize)]
        struct Page {
            repositories: Vec<Identified>,
        }
        let crab =
            self.server.bearing(self.exchange(code, verifier).await?, self.server.api.as_str())?;
        let User { login, .. } = send(&crab, Method::GET, "/user", None).await?;
        let installations =
            all_pages(&crab, "/user/installations", |page: Installations| page.installations);
        let mut repositories = BTreeSet::new();
        for installation in installations.await?.iter().filter(|it| it.is_active()) {
            let route = format!("/user/installations/{}/repositories", installation.id);
            // One owner's rules, such as single sign-on, must not keep them from the others'.
            let own = all_pages(&crab, &route, |page: Page| page.repositories).await;
            repositories.extend(Error::unless_refused(own)?.into_iter().flatten().map(|it| it.id));
        }
        Ok(Person { login, repositories })
    }

    /// This goes to the web host and not to the API, and a refusal comes with the status 200.
    async fn exchange(&self, code: &str, verifier: &str) -> Result<SecretString, Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Answer {
            Granted { access_token: String },
            Refused { error: String },
        }
        let wants_json =
            |builder: Builder| builder.add_header(ACCEPT, "application/json".to_owned());
        let crab = self.server.crab(self.server.web.as_str(), wants_json)?;
        let body = json!({
            "client_id": self.client.id,
            "client_secret": self.client.secret.expose_secret(),
            "redirect_uri": self.client.callback,
            "code": code,
            "code_verifier": verifier,
        });
        match send(&crab, Method::POST, "/login/oauth/access_token", Some(body)).await? {
            Answer::Granted { access_token } => Ok(access_token.into()),
            Answer::Refused { error } => {
                Err(Error::Refused { status: StatusCode::OK, message: error })
            }
        }
    }
}
