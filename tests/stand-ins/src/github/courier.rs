//! Signs webhooks and carries them to the product, one at a time and in order.

use std::fmt;
use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::Sha256;
use tokio::sync::{mpsc, oneshot};

use super::site::random_hex;
use crate::loopback::Background;
use crate::shared::Shared;

pub(super) const SECRET: &str = "made-up-webhook-secret";

/// How long GitHub waits for an answer.
const PATIENCE: Duration = Duration::from_secs(10);

/// One attempt to deliver a webhook.
#[derive(Clone, PartialEq, Eq)]
pub struct Delivery {
    pub guid: String,
    pub event: String,
    pub body: Vec<u8>,
    /// The product's answer, or `None` if the webhook was lost.
    pub status: Option<u16>,
}

impl Delivery {
    pub(super) fn new(event: &str, body: Vec<u8>) -> Self {
        let guid = [4, 2, 2, 2, 6].map(random_hex).join("-");
        Self { guid, event: event.to_owned(), body, status: None }
    }

    /// The body as JSON, or null if it is not JSON.
    pub fn payload(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The event with its action, if it has one: `issues.labeled`, `status`.
    pub fn name(&self) -> String {
        webhook_name(&self.event, &self.payload())
    }
}

/// Leaves out the body, whose thousands of bytes would bury a failed assertion.
impl fmt::Debug for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} answered {:?}", self.name(), self.guid, self.status)
    }
}

pub(super) fn webhook_name(event: &str, payload: &Value) -> String {
    match payload["action"].as_str() {
        Some(action) => format!("{event}.{action}"),
        None => event.to_owned(),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signature {
    Valid,
    /// Well formed, but made with another secret.
    Wrong,
    Missing,
}

impl Signature {
    fn of(self, body: &[u8]) -> Option<String> {
        let secret = match self {
            Self::Valid => SECRET,
            Self::Wrong => "another-secret",
            Self::Missing => return None,
        };
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes any key");
        Some(format!("sha256={}", hex::encode(mac.chain_update(body).finalize().into_bytes())))
    }
}

#[derive(Default)]
pub(super) struct Settings {
    pub url: Option<String>,
    pub dropping: bool,
}

/// A webhook on its way. It travels on if this is dropped.
pub(super) struct Receipt(oneshot::Receiver<Delivery>);

impl Receipt {
    pub async fn delivered(self) -> Delivery {
        self.0.await.expect("the `GitHub` outlives the use of its repositories")
    }
}

enum Errand {
    Deliver {
        delivery: Delivery,
        url: Option<String>,
        signature: Signature,
        done: oneshot::Sender<Delivery>,
    },
    Recount(oneshot::Sender<Vec<Delivery>>),
}

pub(super) struct Courier {
    pub settings: Shared<Settings>,
    errands: mpsc::UnboundedSender<Errand>,
}

impl Courier {
    pub fn start() -> (Self, Background) {
        let (errands, queue) = mpsc::unbounded_channel();
        (Self { settings: Shared::default(), errands }, Background::spawn(run_errands(queue)))
    }

    /// The settings of this moment decide the webhook's fate, however long the queue is.
    pub fn post(&self, delivery: Delivery, signature: Signature) -> Receipt {
        let settings = self.settings.lock();
        let url = settings.url.clone().filter(|_| !settings.dropping);
        let (done, receipt) = oneshot::channel();
        // If the courier has stopped, the receipt says so to anyone who waits.
        let _ = self.errands.send(Errand::Deliver { delivery, url, signature, done });
        Receipt(receipt)
    }

    pub async fn history(&self) -> Vec<Delivery> {
        let (done, history) = oneshot::channel();
        let _ = self.errands.send(Errand::Recount(done));
        history.await.expect("the `GitHub` outlives the use of its repositories")
    }
}

async fn run_errands(mut queue: mpsc::UnboundedReceiver<Errand>) {
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        // A kept connection would be dead once the product restarts.
        .pool_max_idle_per_host(0)
        .timeout(PATIENCE)
        .user_agent("GitHub-Hookshot/stand-in")
        .build()
        .expect("a plain HTTP client can be built");

    let mut history = Vec::new();
    while let Some(errand) = queue.recv().await {
        match errand {
            Errand::Deliver { mut delivery, url, signature, done } => {
                delivery.status = match url {
                    Some(url) => send(&client, &url, &delivery, signature).await,
                    None => None,
                };
                history.push(delivery.clone());
                let _ = done.send(delivery);
            }
            Errand::Recount(done) => drop(done.send(history.clone())),
        }
    }
}

async fn send(
    client: &reqwest::Client,
    url: &str,
    delivery: &Delivery,
    signature: Signature,
) -> Option<u16> {
    let mut request = client
        .post(url)
        .header("content-type", "application/json")
        .header("x-github-event", &delivery.event)
        .header("x-github-delivery", &delivery.guid)
        .body(delivery.body.clone());
    if let Some(signature) = signature.of(&delivery.body) {
        request = request.header("x-hub-signature-256", signature);
    }
    Some(request.send().await.ok()?.status().as_u16())
}
