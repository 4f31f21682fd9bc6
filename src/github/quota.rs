//! How much of its hourly allowance of requests each installation has left.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use axum::http::HeaderMap;
use jiff::Timestamp;

/// By installation, as the last answers had them. Clones share it.
#[derive(Clone, Default)]
pub struct Quotas(Arc<Mutex<BTreeMap<u64, Quota>>>);

#[derive(Debug, Clone, Copy)]
pub struct Quota {
    pub limit: u32,
    pub remaining: u32,
    resets_at: Timestamp,
}

impl Quotas {
    pub(super) fn note(&self, installation: u64, headers: &HeaderMap) {
        if let Some(quota) = Quota::of(headers) {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(installation, quota);
        }
    }

    /// An allowance whose hour has ended is whole again, though no answer has said so.
    pub fn now(&self) -> BTreeMap<u64, Quota> {
        let mut quotas = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        for quota in quotas.values_mut().filter(|quota| quota.resets_at < Timestamp::now()) {
            quota.remaining = quota.limit;
        }
        quotas
    }
}

impl Quota {
    fn of(headers: &HeaderMap) -> Option<Self> {
        let text = |name| headers.get(name)?.to_str().ok();
        Some(Self {
            limit: text("x-ratelimit-limit")?.parse().ok()?,
            remaining: text("x-ratelimit-remaining")?.parse().ok()?,
            resets_at: Timestamp::from_second(text("x-ratelimit-reset")?.parse().ok()?).ok()?,
        })
    }
}
