//! Google's application default credentials, exchanged for an access token.

use anyhow::{Context, Result, ensure};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde::Deserialize;
use serde_json::json;

use crate::config::Environment;
use crate::secrets;

const VARIABLE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

#[derive(Deserialize)]
pub struct Account {
    token_uri: Option<String>,
    #[serde(flatten)]
    grant: Grant,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Grant {
    ServiceAccount { client_email: String, private_key: String },
    AuthorizedUser { client_id: String, client_secret: String, refresh_token: String },
}

#[derive(Deserialize)]
struct Granted {
    access_token: String,
}

impl Account {
    pub fn find(env: &Environment) -> Result<Self> {
        let of_gcloud =
            || Some(env.path("HOME")?.join(".config/gcloud/application_default_credentials.json"));
        let text = env.path(VARIABLE).or_else(of_gcloud).and_then(|file| std::fs::read(file).ok());
        let account: Self =
            text.and_then(|text| serde_json::from_slice(&text).ok()).with_context(|| {
                format!(
                    "set {VARIABLE} to a service account's key file, or write \
                 `api_key_command: [gcloud, auth, print-access-token]`"
                )
            })?;
        match &account.grant {
            Grant::ServiceAccount { private_key: secret, .. }
            | Grant::AuthorizedUser { refresh_token: secret, .. } => secrets::remember(secret),
        }
        Ok(account)
    }

    pub async fn access_token(&self, client: &reqwest::Client) -> Result<String> {
        let url = self.token_uri.as_deref().unwrap_or(TOKEN_URL);
        let request = client.post(url).header("content-type", "application/x-www-form-urlencoded");
        let response = request.body(self.form(url)?).send().await;
        let response = response.ok().context("Google's token service could not be reached")?;
        let status = response.status();
        ensure!(status.is_success(), "Google's token service answered {status}; check {VARIABLE}");
        let granted: Granted = response.json().await.ok().context("Google sent no access token")?;
        Ok(granted.access_token)
    }

    fn form(&self, url: &str) -> Result<String> {
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        match &self.grant {
            Grant::ServiceAccount { client_email, private_key } => {
                let now = jiff::Timestamp::now().as_second();
                let claims = json!({"iss": client_email, "scope": SCOPE, "aud": url, "iat": now, "exp": now + 600});
                let key = EncodingKey::from_rsa_pem(private_key.as_bytes());
                let key = key.with_context(|| format!("the private key in {VARIABLE}"))?;
                form.append_pair("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
                form.append_pair(
                    "assertion",
                    &jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key)?,
                );
            }
            Grant::AuthorizedUser { client_id, client_secret, refresh_token } => {
                form.append_pair("grant_type", "refresh_token");
                form.append_pair("client_id", client_id)
                    .append_pair("client_secret", client_secret);
                form.append_pair("refresh_token", refresh_token);
            }
        }
        Ok(form.finish())
    }
}
