//! What every repository shares: addresses, ids, the clock and the Apps.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::Timestamp;

use super::courier::Courier;
use crate::shared::Shared;

pub(super) const INSTALLATION_ID: u64 = 7001;

pub(super) struct Site {
    pub api_url: String,
    pub server_url: String,
    pub courier: Courier,
    pub violations: Shared<Vec<String>>,
    /// Permissions that the installation lacks.
    pub withheld: Shared<Vec<String>>,
    pub manifest_codes: Shared<Vec<String>>,
    /// LFS objects, by their hash.
    pub lfs: Shared<HashMap<String, String>>,
    next_id: AtomicU64,
}

impl Site {
    pub fn new(api_url: String, server_url: String, courier: Courier) -> Self {
        // GitHub's ids have outgrown 32 bits, which a client or its database must survive.
        let next_id = AtomicU64::new(5_000_000_000);
        Self {
            api_url,
            server_url,
            courier,
            violations: Shared::default(),
            withheld: Shared::default(),
            manifest_codes: Shared::default(),
            lfs: Shared::default(),
            next_id,
        }
    }

    pub fn next_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    pub fn report(&self, subject: &str, problems: &[String]) {
        let violations = problems.iter().map(|problem| format!("{subject}: {problem}"));
        self.violations.lock().extend(violations);
    }
}

#[derive(Clone, Copy)]
pub(super) enum App {
    Product,
    OtherCi,
}

impl App {
    pub fn with_id(id: u64) -> Self {
        if id == Self::Product.id() { Self::Product } else { Self::OtherCi }
    }

    pub fn id(self) -> u64 {
        match self {
            Self::Product => 4242,
            Self::OtherCi => 9090,
        }
    }

    pub fn slug(self) -> &'static str {
        match self {
            Self::Product => "mini-ork",
            Self::OtherCi => "other-ci",
        }
    }

    pub fn client_id(self) -> String {
        format!("Iv23li{}", self.id())
    }

    pub fn login(self) -> String {
        format!("{}[bot]", self.slug())
    }
}

/// Whole seconds, like GitHub's timestamps, so two events can tie.
pub(super) fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).expect("the present is in range")
}

pub(super) fn random_hex(bytes: usize) -> String {
    let mut random = vec![0; bytes];
    aws_lc_rs::rand::fill(&mut random).expect("the system has randomness");
    hex::encode(random)
}
