//! A stateful GitHub with one App installed on every repository.
//!
//! The product reaches it through REST, GraphQL, git over HTTP and webhooks. A test plays the
//! people, through [`Repo`], and the network, through [`GitHub`]. Requests, responses and webhook
//! payloads are all checked against GitHub's published schemas.

mod api;
mod auth;
mod courier;
mod fault;
mod git;
mod hub;
mod lfs;
mod oauth;
mod people;
mod records;
mod refusal;
mod repo;
mod repository;
mod schema;
mod site;
mod smart_http;

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use self::auth::Reach;
use self::courier::Courier;
pub use self::courier::{Delivery, Signature};
pub use self::fault::Fault;
pub use self::hub::Call;
use self::hub::Hub;
pub use self::records::{
    Annotation, AnnotationLevel, CheckRun, CheckStatus, Comment, Conclusion, Issue, MergeMethod,
    Pull, Role, State, StatusState,
};
pub use self::repo::Repo;
use self::repository::Repository;
use self::site::{App, Site};
use crate::loopback::{Background, Port};
use crate::shared::Shared;

/// Serves until it is dropped.
pub struct GitHub {
    hub: Arc<Hub>,
    enterprise_url: String,
    _tasks: [Background; 4],
}

impl GitHub {
    pub async fn start() -> Self {
        // Two ports, as GitHub has two hosts: a client that confuses them fails here too.
        let (api, web) = (Port::bind().await, Port::bind().await);
        let (courier, deliveries) = Courier::start();
        let hub = Arc::new(Hub::new(Site::new(api.url(), web.url(), courier)));
        let api = api.serve(api::routes(&hub));
        let web = web.serve(smart_http::routes(&hub).merge(oauth::routes(&hub)));
        let enterprise = Port::bind().await;
        let enterprise_url = enterprise.url();
        let enterprise = enterprise.serve(api::enterprise_routes(&hub));
        Self { hub, enterprise_url, _tasks: [api, web, enterprise, deliveries] }
    }

    pub fn api_url(&self) -> String {
        self.hub.site.api_url.clone()
    }

    /// A host that has the API only under `/api/v3` and `/api/graphql`.
    pub fn enterprise_api_url(&self) -> String {
        format!("{}/api/v3", self.enterprise_url)
    }

    pub fn server_url(&self) -> String {
        self.hub.site.server_url.clone()
    }

    pub fn graphql_url(&self) -> String {
        format!("{}/graphql", self.hub.site.api_url)
    }

    pub fn app_id(&self) -> u64 {
        App::Product.id()
    }

    pub fn installation_id(&self) -> u64 {
        site::INSTALLATION_ID
    }

    /// The author of everything that the App writes.
    pub fn bot_login(&self) -> String {
        App::Product.login()
    }

    pub fn private_key_pem(&self) -> String {
        self.hub.auth.private_key_pem.clone()
    }

    pub fn client_id(&self) -> String {
        App::Product.client_id()
    }

    pub fn client_secret(&self) -> String {
        oauth::CLIENT_SECRET.to_owned()
    }

    /// Adds a callback URL to the App's settings.
    pub fn allow_callback(&self, url: impl Into<String>) {
        self.hub.oauth.lock().callbacks.push(url.into());
    }

    /// Who is signed in to GitHub, in every browser, and agrees to whatever the App asks. With
    /// nobody, each request is declined.
    pub fn browse_as(&self, login: Option<&str>) {
        self.hub.oauth.lock().user = login.map(str::to_owned);
    }

    pub fn webhook_secret(&self) -> String {
        courier::SECRET.to_owned()
    }

    /// Creates a private repository with one commit, which holds these `(path, content)` pairs.
    pub fn create_repo(&self, name: &str, default_branch: &str, files: &[(&str, &str)]) -> Repo {
        let repository = Repository::new(&self.hub.site, name, default_branch);
        repository.git.commit_files(&repository.owner, default_branch, None, files);
        self.install(repository)
    }

    /// Creates a private repository whose `main` is `rev` of a local one, with its history.
    pub fn import_repo(&self, name: &str, source: impl AsRef<Path>, rev: &str) -> Repo {
        let repository = Repository::new(&self.hub.site, name, "main");
        repository.git.import(source.as_ref(), rev, "main");
        self.install(repository)
    }

    fn install(&self, repository: Repository) -> Repo {
        let name = repository.full_name();
        assert!(self.hub.repository(&name).is_none(), "{name} already exists");
        let repository = Shared::new(repository);
        self.hub.repositories.lock().insert(name, repository.clone());
        Repo::new(repository)
    }

    /// Until this is called, and whenever nothing listens at `url`, webhooks are lost.
    pub fn send_webhooks_to(&self, url: impl Into<String>) {
        self.hub.site.courier.settings.lock().url = Some(url.into());
    }

    /// While on, things happen but their webhooks are lost.
    pub fn drop_webhooks(&self, dropping: bool) {
        self.hub.site.courier.settings.lock().dropping = dropping;
    }

    /// Sends a webhook again under the same GUID, as the "Redeliver" button does.
    pub async fn redeliver(&self, delivery: &Delivery) -> Delivery {
        self.hub.site.courier.post(delivery.clone(), Signature::Valid).delivered().await
    }

    /// Sends the same event again under a new GUID.
    pub async fn redeliver_as_new(&self, delivery: &Delivery) -> Delivery {
        self.deliver_raw(&delivery.event, &delivery.body, Signature::Valid).await
    }

    /// Sends any bytes as a webhook, unchecked.
    pub async fn deliver_raw(
        &self,
        event: &str,
        body: impl AsRef<[u8]>,
        signature: Signature,
    ) -> Delivery {
        let delivery = Delivery::new(event, body.as_ref().to_vec());
        self.hub.site.courier.post(delivery, signature).delivered().await
    }

    /// Every webhook so far, oldest first, after waiting for those still on their way.
    pub async fn deliveries(&self) -> Vec<Delivery> {
        self.hub.site.courier.history().await
    }

    /// Spoils the next authenticated call of an operation. Several faults queue up.
    ///
    /// The id is GitHub's, such as `pulls/create`, or one of `graphql`, `graphql/query`,
    /// `git/advertise-refs`, `git/fetch` and `git/push`.
    pub fn fail_next(&self, operation_id: &str, fault: Fault) {
        let known: Vec<_> = api::operation_ids().chain(smart_http::operation_ids()).collect();
        assert!(known.contains(&operation_id), "{operation_id} is not one of {known:?}");
        self.hub.faults.lock().entry(operation_id.to_owned()).or_default().push_back(fault);
    }

    /// A workflow job's token, with these `permissions`, such as `contents: read`.
    pub fn job_token(&self, repo: &Repo, permissions: &[&str]) -> String {
        let permissions = permissions.iter().map(ToString::to_string).collect();
        self.hub.auth.mint(Reach::Job { full_name: repo.full_name(), permissions }).0
    }

    /// Takes a permission, such as `checks`, from the installation.
    pub fn withhold_permission(&self, name: &str) {
        self.hub.site.withheld.lock().push(name.to_owned());
    }

    /// Gives a repository a new name. Requests for the old one are redirected.
    pub fn rename(&self, repo: &Repo, name: &str) {
        let mut repository = repo.0.lock();
        name.clone_into(&mut repository.name);
        let full_name = repository.full_name();
        drop(repository);
        self.hub.repositories.lock().insert(full_name, repo.0.clone());
    }

    /// What GitHub would send a browser back with, after it has made the App from a manifest.
    pub fn manifest_code(&self) -> String {
        let code = site::random_hex(20);
        self.hub.site.manifest_codes.lock().push(code.clone());
        code
    }

    /// Ends every installation token minted so far.
    pub fn expire_tokens(&self) {
        self.hub.auth.expire_tokens();
    }

    pub fn calls(&self) -> Vec<Call> {
        self.hub.calls.lock().clone()
    }

    /// Messages that broke GitHub's schemas, and calls to routes that are not served.
    pub fn violations(&self) -> Vec<String> {
        self.hub.site.violations.lock().clone()
    }
}

/// GitHub's own example webhooks, as `(event, payload)`.
pub fn example_payloads() -> Vec<(String, Value)> {
    include_str!("../../data/example-payloads.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).expect("each line is an [event, payload] pair"))
        .collect()
}
