//! Who someone is, and which runs that lets them see.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use url::Url;

use crate::config::{AppSettings, OperatorToken, PublicUrl};
use crate::github::{App, Error, Person, Server, SignIn};
use crate::pages::Audience;
use crate::store::Repositories;
use crate::text::digest;

/// Also how long someone can still read a repository after losing access to it. It is no shorter
/// because GitHub asks people to confirm once an App has had ten tokens for them in an hour.
const PERSONS_SESSION: Duration = Duration::from_mins(30);
const OPERATORS_SESSION: Duration = Duration::from_hours(12);
/// Keeps sign-ins from using up the App's own quota of requests.
const PUBLIC_LIST_LIFE: Duration = Duration::from_mins(5);

pub struct Gate {
    pub(super) public_url: Option<PublicUrl>,
    pub(super) github: Option<SignIn>,
    server: Url,
    operator: OperatorToken,
    app: App,
    public_repositories: Mutex<Option<(Instant, BTreeSet<i64>)>>,
}

/// What a session holds.
#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Viewer {
    /// The seal binds the session to the token, so that a new token ends it.
    Operator {
        seal: String,
    },
    Person {
        login: String,
        repositories: BTreeSet<i64>,
    },
}

impl Gate {
    pub fn new(settings: &AppSettings, server: Server, operator: OperatorToken) -> Result<Self> {
        let web = settings.web.clone();
        Ok(Self {
            public_url: web.url,
            github: web.client.map(|client| SignIn { client, server: server.clone() }),
            server: server.web.clone(),
            operator,
            app: App::new(settings, server)?,
            public_repositories: Mutex::default(),
        })
    }

    pub(super) fn server(&self) -> &Url {
        &self.server
    }

    /// Digests are compared, so that the time it takes says nothing of the token.
    pub(super) fn operator(&self, token: &str, cookie: &str) -> Option<Viewer> {
        let is_right = digest(token.trim()) == digest(self.operator.secret.expose_secret());
        is_right.then(|| Viewer::Operator { seal: self.seal(cookie) })
    }

    pub(super) fn still_admits(&self, viewer: &Viewer, cookie: &str) -> bool {
        match viewer {
            Viewer::Operator { seal } => *seal == self.seal(cookie),
            Viewer::Person { .. } => self.github.is_some(),
        }
    }

    pub(super) async fn admit(&self, Person { login, mut repositories }: Person) -> Viewer {
        match self.public_repositories().await {
            Ok(public) => repositories.extend(public),
            Err(error) => tracing::warn!("cannot list the public repositories: {error}"),
        }
        Viewer::Person { login, repositories }
    }

    async fn public_repositories(&self) -> Result<BTreeSet<i64>, Error> {
        let mut known = self.public_repositories.lock().await;
        if let Some((_, ids)) = known.as_ref().filter(|(at, _)| at.elapsed() < PUBLIC_LIST_LIFE) {
            return Ok(ids.clone());
        }
        let ids = self.app.public_repositories().await?;
        *known = Some((Instant::now(), ids.clone()));
        Ok(ids)
    }

    fn seal(&self, cookie: &str) -> String {
        digest(format!("{cookie} {}", self.operator.secret.expose_secret()))
    }
}

impl Viewer {
    pub fn name(&self) -> &str {
        match self {
            Self::Operator { .. } => "operator",
            Self::Person { login, .. } => login,
        }
    }

    pub fn readable(&self) -> Repositories {
        match self {
            Self::Operator { .. } => Repositories::All,
            Self::Person { repositories, .. } => Repositories::Only(repositories.clone()),
        }
    }

    pub fn audience(&self) -> Audience {
        match self {
            Self::Operator { .. } => Audience::Operator,
            Self::Person { .. } => Audience::Reader,
        }
    }

    pub fn session_life(&self) -> Duration {
        match self {
            Self::Operator { .. } => OPERATORS_SESSION,
            Self::Person { .. } => PERSONS_SESSION,
        }
    }
}
