//! Cookies that no script can read and no other site's form can send.

use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::header::{COOKIE, HOST, HeaderName, SET_COOKIE};

use crate::config::PublicUrl;
use crate::service::http::header;

pub struct Cookies {
    sent: String,
    is_secure: bool,
}

impl Cookies {
    /// The operator may come over plain HTTP, past the proxy, where a secure cookie would be dropped.
    pub fn of(headers: &HeaderMap, public_url: Option<&PublicUrl>) -> Self {
        let https_host = public_url.map(PublicUrl::as_url).filter(|url| url.scheme() == "https");
        let is_secure = header(headers, "x-forwarded-proto") == "https"
            || https_host.is_some_and(|url| url.authority() == header(headers, HOST.as_str()));
        // Another site's cookie on the same domain need not be UTF-8.
        let sent = headers.get_all(COOKIE).iter().map(|it| String::from_utf8_lossy(it.as_bytes()));
        Self { sent: sent.collect::<Vec<_>>().join(";"), is_secure }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let name = self.full_name(name);
        let mut pairs = self.sent.split(';').filter_map(|pair| pair.trim().split_once('='));
        pairs.find(|(sent, _)| *sent == name).map(|(_, value)| value)
    }

    /// `name` and `value` must be of our own making.
    pub fn set(&self, name: &str, value: &str, life: Duration) -> (HeaderName, String) {
        let (name, secure) = (self.full_name(name), if self.is_secure { "; Secure" } else { "" });
        let seconds = life.as_secs();
        (
            SET_COOKIE,
            format!("{name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}"),
        )
    }

    pub fn remove(&self, name: &str) -> (HeaderName, String) {
        self.set(name, "", Duration::ZERO)
    }

    /// With the prefix, a browser lets no other host of the domain set it.
    fn full_name(&self, name: &str) -> String {
        format!("{}mini-ork-{name}", if self.is_secure { "__Host-" } else { "" })
    }
}
