//! The images that a kickoff shows.
//!
//! A stranger chooses these addresses and the host would do the fetching, so only GitHub's own
//! attachments are fetched.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, Parser, Tag};
use url::Url;

use crate::sandbox::Egress;
use crate::text::patterns;

const MAX_IMAGES: usize = 6;
/// In base64 this is 5 MB, the least that any of the APIs takes.
const MAX_BYTES: usize = 3_750_000;
const MAX_REDIRECTS: usize = 3;
const TIME_LIMIT: Duration = Duration::from_secs(20);

patterns! {
    IMG_TAG = r#"(?i)<img\b[^>]*?\ssrc\s*=\s*["']([^"']+)["']"#;
    ATTACHMENT = r"^/(user-attachments/assets|storage/user|[^/]+/[^/]+/assets)/";
}

pub struct Image {
    /// As in `image/png`, and as a file's extension.
    pub format: &'static str,
    pub bytes: Vec<u8>,
}

pub struct Sources<'a> {
    pub egress: &'a Egress,
    /// Another GitHub than github.com, if the operator names one.
    pub github: Option<Url>,
    /// Reads a file of the base.
    pub read: &'a (dyn Fn(&str) -> Option<Vec<u8>> + Sync),
}

impl Image {
    /// By its first bytes, since neither a name nor a header need be true.
    fn recognise(bytes: Vec<u8>) -> Option<Self> {
        let format = match bytes.as_slice() {
            [0x89, b'P', b'N', b'G', ..] => "png",
            [0xff, 0xd8, 0xff, ..] => "jpeg",
            [b'G', b'I', b'F', b'8', ..] => "gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "webp",
            _ => return None,
        };
        (bytes.len() <= MAX_BYTES).then_some(Self { format, bytes })
    }

    pub fn media_type(&self) -> String {
        format!("image/{}", self.format)
    }

    pub fn base64(&self) -> String {
        BASE64_STANDARD.encode(&self.bytes)
    }
}

/// The images in `markdown`, and how many more it has that were not loaded.
pub async fn load(markdown: &str, sources: &Sources<'_>) -> (Vec<Image>, usize) {
    let addresses = addresses(markdown);
    let mut images = Vec::new();
    for address in addresses.iter().take(MAX_IMAGES) {
        let bytes = tokio::time::timeout(TIME_LIMIT, sources.bytes_at(address)).await;
        images.extend(bytes.ok().flatten().and_then(Image::recognise));
    }
    let missing = addresses.len() - images.len();
    (images, missing)
}

fn addresses(markdown: &str) -> Vec<String> {
    let mut found = Vec::new();
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::Image { dest_url, .. }) => found.push(dest_url.into_string()),
            Event::Html(html) | Event::InlineHtml(html) => {
                found.extend(IMG_TAG.captures_iter(&html).map(|tag| tag[1].replace("&amp;", "&")));
            }
            _ => {}
        }
    }
    found.dedup();
    found
}

impl Sources<'_> {
    async fn bytes_at(&self, address: &str) -> Option<Vec<u8>> {
        match Url::parse(address) {
            Ok(url) if url.scheme() == "data" => {
                BASE64_STANDARD.decode(url.path().split_once(";base64,")?.1).ok()
            }
            Ok(url) => self.fetch(url).await,
            Err(_) => {
                (self.read)(percent_decode_str(address).decode_utf8().ok()?.trim_start_matches('/'))
            }
        }
    }

    async fn fetch(&self, mut url: Url) -> Option<Vec<u8>> {
        for _ in 0..=MAX_REDIRECTS {
            if !self.is_attachment(&url) {
                return None;
            }
            let mut response = self.egress.client().ok()?.get(url.clone()).send().await.ok()?;
            if let Some(next) = response.headers().get("location") {
                url = url.join(next.to_str().ok()?).ok()?;
                continue;
            }
            let mut bytes = Vec::new();
            while let Some(chunk) =
                response.chunk().await.ok()?.filter(|_| bytes.len() <= MAX_BYTES)
            {
                bytes.extend(chunk);
            }
            return response.status().is_success().then_some(bytes);
        }
        None
    }

    fn is_attachment(&self, url: &Url) -> bool {
        let origin = url.origin().ascii_serialization();
        let is_github = origin == "https://github.com"
            || self.github.as_ref().is_some_and(|github| github.origin() == url.origin());
        let is_storage = origin.strip_prefix("https://").is_some_and(|host| {
            host.ends_with(".githubusercontent.com")
                || host.starts_with("github-production-user-asset-")
                    && host.ends_with(".s3.amazonaws.com")
        });
        is_storage || is_github && ATTACHMENT.is_match(url.path())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn images_are_found_in_markdown_and_html_but_not_in_code() {
        let kickoff = "![a](a.png) `![b](b.png)`\n\n<img width=\"9\" src=\"c.png?x&amp;y\" />";
        assert_eq!(addresses(kickoff), ["a.png", "c.png?x&y"]);
    }

    #[test]
    fn only_githubs_attachments_would_be_fetched() {
        let sources = Sources { egress: &Egress::default(), github: None, read: &|_| None };
        let is_fetched = |url: &str| sources.is_attachment(&url.parse().unwrap());
        assert!(is_fetched("https://github.com/user-attachments/assets/1"));
        assert!(is_fetched("https://user-images.githubusercontent.com/1/a.png"));
        for url in [
            "https://github.com/settings",
            "http://user-images.githubusercontent.com/a.png",
            "https://a.githubusercontent.com.example/a.png",
            "https://github.com@intranet.example/user-attachments/assets/1",
        ] {
            assert!(!is_fetched(url), "{url}");
        }
    }
}
