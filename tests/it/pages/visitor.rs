//! Someone with a browser's cookies and redirects, who comes through the service's proxy.

use std::collections::BTreeMap;

use reqwest::header::{CONTENT_TYPE, COOKIE, HeaderMap, LOCATION, SET_COOKIE};
use reqwest::redirect::Policy;
use reqwest::{Client, Url};
use serde_json::Value;

#[derive(Clone)]
pub struct Visitor {
    public_url: String,
    /// The proxy takes them in turn.
    pub replicas: Vec<String>,
    pub cookies: BTreeMap<String, String>,
    pub headers: HeaderMap,
    client: Client,
}

pub struct Seen {
    /// Where the redirects ended.
    pub url: String,
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Visitor {
    pub fn new(public_url: &str, origin: &str) -> Self {
        Self {
            public_url: public_url.to_owned(),
            replicas: vec![origin.to_owned()],
            cookies: BTreeMap::new(),
            headers: HeaderMap::new(),
            client: Client::builder()
                .no_proxy()
                .redirect(Policy::none())
                .build()
                .expect("a client"),
        }
    }

    pub async fn get(&mut self, path: &str) -> Seen {
        self.follow(format!("{}{path}", self.public_url), None).await
    }

    pub async fn post(&mut self, path: &str, form: &str) -> Seen {
        self.follow(format!("{}{path}", self.public_url), Some(form)).await
    }

    pub async fn json(&mut self, path: &str) -> Value {
        let seen = self.get(path).await;
        assert_eq!(seen.status, 200, "{}", seen.body);
        serde_json::from_str(&seen.body).expect("JSON")
    }

    /// The ids on one page of the list.
    pub async fn listed(&mut self, query: &str) -> Vec<String> {
        each(&self.json(&format!("/runs.json?{query}")).await["runs"], &["run_id"])
    }

    pub async fn follow(&mut self, url: String, form: Option<&str>) -> Seen {
        let mut seen = self.request(url, form).await;
        while let Some(next) = seen.location() {
            seen = self.request(next, None).await;
        }
        seen
    }

    pub async fn request(&mut self, url: String, form: Option<&str>) -> Seen {
        let own_path = url.strip_prefix(&self.public_url);
        self.replicas.rotate_left(1);
        let target = own_path.map_or(url.clone(), |path| format!("{}{path}", self.replicas[0]));
        assert!(target.starts_with("http://127.0.0.1:"), "it leads away, to {target}");
        let mut request = match form {
            Some(form) => self
                .client
                .post(target)
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(form.to_owned()),
            None => self.client.get(target),
        };
        if own_path.is_some() {
            let pairs: Vec<_> =
                self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
            request = request.headers(self.headers.clone()).header(COOKIE, pairs.join("; "));
        }
        let answer = request.send().await.expect("an answer");
        for cookie in answer.headers().get_all(SET_COOKIE) {
            let pair = cookie.to_str().ok().and_then(|it| it.split(';').next()?.split_once('='));
            let (name, value) = pair.expect("a name and a value");
            self.cookies.insert(name.to_owned(), value.to_owned());
        }
        self.cookies.retain(|_, value| !value.is_empty());
        let (status, headers) = (answer.status().as_u16(), answer.headers().clone());
        Seen { url, status, headers, body: answer.text().await.expect("a body") }
    }
}

impl Seen {
    pub fn location(&self) -> Option<String> {
        let location = self.headers.get(LOCATION)?.to_str().ok()?;
        Some(Url::parse(&self.url).ok()?.join(location).ok()?.into())
    }
}

/// For each object in `list`, the values that it has for `keys`, on a line.
pub fn each(list: &Value, keys: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let line = |object: &Value| {
        keys.iter().filter_map(|key| object.get(key)).map(text).collect::<Vec<_>>().join(" ")
    };
    list.as_array().expect("a list").iter().map(line).collect()
}
