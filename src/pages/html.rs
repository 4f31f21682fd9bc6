//! The templates. Whatever they are given comes out as text: only our own style and script do not.

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Value, context, escape_formatter};
use regex::Captures;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::text::{count, patterns, shorten};

macro_rules! templates {
    ($($name:literal)*) => { &[$((concat!($name, ".html"), include_str!(concat!("templates/", $name, ".html")))),*] };
}

const TEMPLATES: &[(&str, &str)] = templates!("base" "parts" "notice" "sign-in" "list" "charts" "run" "diff" "graph" "gates" "timeline");
const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("live.mjs");

patterns! {
    /// Controls, and the marks with which code can be made to read in another order than it runs.
    UNSEEN = r"[\p{Cc}\u{202a}-\u{202e}\u{2066}-\u{2069}--\t\n\r]";
}

/// The Content-Security-Policy of every page. It allows one style and one script, by their hashes.
pub static POLICY: LazyLock<String> = LazyLock::new(|| {
    let hash = |source| BASE64_STANDARD.encode(Sha256::digest(source));
    format!(
        "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; connect-src 'self'; \
         img-src data:; form-action 'self'; base-uri 'none'",
        hash(STYLE),
        hash(SCRIPT)
    )
});

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut env = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
    env.set_syntax(syntax.expect("the default delimiters"));
    for (name, source) in TEMPLATES {
        env.add_template(name, source).expect("a valid template");
    }
    env.set_formatter(|out, state, value| match value.as_str().map(legible) {
        Some(Cow::Owned(text)) if !value.is_safe() => escape_formatter(out, state, &text.into()),
        _ => escape_formatter(out, state, value),
    });
    env.add_global("style", Value::from_safe_string(STYLE.to_owned()));
    env.add_global("script", Value::from_safe_string(SCRIPT.to_owned()));
    env.add_global("policy", POLICY.as_str());
    env.add_filter("clip", |text: &str, bytes: usize| shorten(text, bytes).into_owned());
    env.add_filter("counted", |number: usize, noun: &str| {
        count(number, noun).replacen(&number.to_string(), &grouped(number), 1)
    });
    env.add_filter("grouped", grouped);
    env.add_filter("usd", usd);
    env.add_filter("span", span);
    env.add_filter("dated", dated);
    env
});

/// What a page has around it when a service shows it.
#[derive(Debug, Serialize)]
pub struct Frame {
    /// The way from this page up to the service's root. Links are relative, so a proxy may add a path.
    pub root: String,
    /// Who is signed in.
    pub viewer: Option<String>,
}

#[derive(Serialize)]
pub struct SignInPage<'a> {
    /// Absent where signing in with GitHub is not set up.
    pub github_url: Option<String>,
    /// The page to go to afterwards.
    pub to: &'a str,
    pub refusal: Option<&'a str>,
}

impl SignInPage<'_> {
    pub fn html(&self, frame: &Frame) -> Result<String> {
        render("sign-in.html", Some(frame), self, &())
    }
}

/// A page that only says why it is not another.
pub fn notice(frame: &Frame, title: &str, text: &str) -> Result<String> {
    render("notice.html", Some(frame), &serde_json::json!({"title": title, "text": text}), &())
}

/// `view` is what only the drawing of `page` needs.
pub(super) fn render(
    template: &str,
    frame: Option<&Frame>,
    page: &impl Serialize,
    view: &impl Serialize,
) -> Result<String> {
    let values = context! { frame => Serde(frame), page => Serde(page), view => Serde(view) };
    Ok(ENVIRONMENT.get_template(template)?.render(values)?)
}

fn legible(text: &str) -> Cow<'_, str> {
    UNSEEN.replace_all(text, |found: &Captures<'_>| {
        format!("⟨U+{:04X}⟩", found[0].chars().next().map_or(0, u32::from))
    })
}

/// `12,345`
fn grouped(number: usize) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

fn usd(amount: f64) -> String {
    let text = format!("{amount:.2}");
    match text.split_once('.').and_then(|(whole, cents)| Some((whole.parse().ok()?, cents))) {
        Some((0, "00")) if amount > 0.0 => "<$0.01".to_owned(),
        Some((whole, cents)) => format!("${}.{cents}", grouped(whole)),
        None => format!("${text}"),
    }
}

fn span(seconds: f64) -> String {
    let whole = seconds.round();
    match seconds {
        ..0.05 => "<0.1 s".to_owned(),
        ..9.95 => format!("{seconds:.1} s"),
        ..59.5 => format!("{whole} s"),
        ..3599.5 => format!("{} min {} s", (whole / 60.0).floor(), whole % 60.0),
        _ => format!("{} h {} min", (whole / 3600.0).floor(), (whole % 3600.0 / 60.0).floor()),
    }
}

/// A moment or a day, in UTC.
fn dated(time: &str, format: &str) -> String {
    let moment = time.parse::<Timestamp>().or_else(|_| format!("{time}T00:00Z").parse());
    moment.map_or_else(|_| time.to_owned(), |moment| moment.strftime(format).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_rounded_as_people_would() {
        assert_eq!(
            [0.0, 0.004, 0.995_1, 12_003.4].map(usd),
            ["$0.00", "<$0.01", "$1.00", "$12,003.40"]
        );
        assert_eq!([0.26, 59.6, 3599.9].map(span), ["0.3 s", "1 min 0 s", "1 h 0 min"]);
    }

    #[test]
    fn what_would_hide_or_reorder_text_is_spelled_out() {
        assert_eq!(legible("a\u{202e}b\0\tc\r\n"), "a⟨U+202E⟩b⟨U+0000⟩\tc\r\n");
    }
}
