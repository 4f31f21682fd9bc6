//! A minimal GitHub App, in the product's place.

use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;

use jiff::Timestamp;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use stand_ins::github::{GitHub, Repo};

pub struct App {
    pub github: GitHub,
    pub repo: Repo,
    pub token: String,
}

pub fn client() -> Client {
    let builder = Client::builder().no_proxy().tls_certs_only([]).user_agent("test");
    builder.timeout(Duration::from_mins(1)).build().expect("a plain client")
}

pub async fn send(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.expect("the stand-in answers");
    (response.status().as_u16(), response.json().await.unwrap_or_default())
}

pub fn jwt(key_pem: &str, issuer: u64, seconds_left: i64) -> String {
    let now = Timestamp::now().as_second();
    let claims = json!({ "iss": issuer, "iat": now - 60, "exp": now + seconds_left });
    let key = EncodingKey::from_rsa_pem(key_pem.as_bytes()).expect("the key is PEM");
    jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key).expect("the key signs")
}

impl App {
    pub async fn install() -> Self {
        let github = GitHub::start().await;
        let repo = github.create_repo("acme/widgets", "main", &[("a.txt", "one\n")]);
        let mut app = Self { github, repo, token: String::new() };
        app.mint(json!({})).await;
        app
    }

    pub fn jwt(&self) -> String {
        jwt(&self.github.private_key_pem(), self.github.app_id(), 540)
    }

    pub async fn mint(&mut self, narrowing: Value) {
        let (api, id) = (self.github.api_url(), self.github.installation_id());
        let request = client().post(format!("{api}/app/installations/{id}/access_tokens"));
        let (_, minted) = send(request.bearer_auth(self.jwt()).json(&narrowing)).await;
        minted["token"].as_str().expect("a token is minted").clone_into(&mut self.token);
    }

    /// `path` is within the repository.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}/repos/acme/widgets{path}", self.github.api_url());
        client().request(method, url).bearer_auth(&self.token)
    }

    pub async fn get(&self, path: &str) -> (u16, Value) {
        send(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> (u16, Value) {
        send(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> (u16, Value) {
        send(self.request(Method::PATCH, path).json(&body)).await
    }

    pub async fn merge(&self, number: u64, body: Value) -> (u16, Value) {
        send(self.request(Method::PUT, &format!("/pulls/{number}/merge")).json(&body)).await
    }

    pub async fn mutate(&self, mutation: &str, node_id: &Value) -> Value {
        let query = format!(
            "mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
        );
        let request = client().post(self.github.graphql_url()).bearer_auth(&self.token);
        send(request.json(&json!({ "query": query, "variables": { "id": node_id } }))).await.1
    }

    pub fn clone_url(&self) -> String {
        let origin = self.github.server_url();
        let origin = origin.replace("//", &format!("//x-access-token:{}@", self.token));
        format!("{origin}/acme/widgets.git")
    }

    #[track_caller]
    pub fn assert_no_violations(&self) {
        assert_eq!(self.github.violations(), [""; 0]);
    }
}

pub fn git(dir: &Path, args: &[&str]) -> Output {
    Command::new("git")
        .current_dir(dir)
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0")])
        .args(["-c", "user.name=App", "-c", "user.email=app@example.invalid"])
        .args(args)
        .output()
        .expect("git is installed")
}
