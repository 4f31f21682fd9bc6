//! Which hosts the proxy connects to, and which of them get the operator's credentials.

use std::collections::BTreeMap;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::Method;
use hyper::header::HeaderValue;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::config::{Environment, Safety};
use crate::fault::bad_input;
use crate::secrets;

const PACKAGE_REGISTRIES: &[&str] = &[
    "pypi.org",
    "files.pythonhosted.org",
    "registry.npmjs.org",
    "registry.yarnpkg.com",
    "repo.yarnpkg.com",
    "index.crates.io",
    "static.crates.io",
    "proxy.golang.org",
    "sum.golang.org",
];

/// Each holds one URL or several, with which the operator points a package manager at a mirror.
pub const MIRROR_VARIABLES: &[&str] = &[
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
    "UV_EXTRA_INDEX_URL",
    "NPM_CONFIG_REGISTRY",
    "npm_config_registry",
    "YARN_REGISTRY",
    "YARN_NPM_REGISTRY_SERVER",
    "COREPACK_NPM_REGISTRY",
    "GOPROXY",
];

#[derive(Default)]
pub struct Hosts {
    allowed: Vec<String>,
    private: Vec<PrivateRegistry>,
    /// The mirror variables, without the credentials that they held.
    pub variables: BTreeMap<String, String>,
}

struct PrivateRegistry {
    url: Url,
    authorization: HeaderValue,
}

impl Hosts {
    pub fn new(safety: &Safety, env: &Environment) -> Result<Self> {
        let named = safety.allowed_hosts.iter().map(String::as_str);
        let allowed = PACKAGE_REGISTRIES.iter().copied().chain(named).map(str::to_ascii_lowercase);
        let mut hosts = Self { allowed: allowed.collect(), ..Self::default() };
        for registry in &safety.registries {
            let variable = &registry.token_env;
            let token = env.get(variable).map(str::trim).ok_or_else(|| {
                bad_input!(
                    "safety.yaml: the registry {} needs a token; set {variable}",
                    registry.url
                )
            })?;
            hosts.add_private(registry.url.clone(), registry.username.as_deref(), token)?;
        }
        for &name in MIRROR_VARIABLES {
            let Some(mut value) = env.get(name).map(str::to_owned) else { continue };
            for written in value.clone().split([' ', ',', '|']) {
                if let Some(bare) = hosts.add_mirror(written)? {
                    value = value.replace(written, bare.as_str());
                }
            }
            hosts.variables.insert(name.to_owned(), value);
        }
        Ok(hosts)
    }

    /// Returns the URL without its credentials, if it had any.
    fn add_mirror(&mut self, written: &str) -> Result<Option<Url>> {
        let Ok(url) = Url::parse(written) else { return Ok(None) };
        self.allowed.extend(authority(&url));
        if url.username().is_empty() && url.password().is_none() {
            return Ok(None);
        }
        let [user, password] = [url.username(), url.password().unwrap_or_default()]
            .map(|part| percent_decode_str(part).decode_utf8_lossy());
        // An index keeps its files under other paths than its own.
        let origin = Url::parse(&url.origin().ascii_serialization())?;
        let bare = origin.join(&url[url::Position::BeforePath..])?;
        self.add_private(origin, Some(&user), &password)?;
        Ok(Some(bare))
    }

    fn add_private(&mut self, url: Url, user: Option<&str>, token: &str) -> Result<()> {
        let (scheme, credentials) = match user {
            Some(user) => ("Basic", BASE64_STANDARD.encode(format!("{user}:{token}"))),
            None => ("Bearer", token.to_owned()),
        };
        secrets::remember(token);
        secrets::remember(&credentials);
        let mut authorization =
            HeaderValue::try_from(format!("{scheme} {credentials}")).map_err(|_| {
                bad_input!("the token for {url} has a character that no header may hold")
            })?;
        authorization.set_sensitive(true);
        self.allowed.extend(authority(&url));
        self.private.push(PrivateRegistry { url, authorization });
        // The most specific path is looked at first.
        self.private.sort_by_key(|registry| std::cmp::Reverse(registry.url.path().len()));
        Ok(())
    }

    /// An entry without a port allows 80 and 443.
    pub fn allows(&self, authority: &str) -> bool {
        let names = |entry: &str, name: &str| match entry.strip_prefix('*') {
            Some(domain) => domain.starts_with('.') && name.ends_with(domain),
            None => entry == name,
        };
        let web_host = authority.strip_suffix(":80").or_else(|| authority.strip_suffix(":443"));
        let mut spellings = [authority].into_iter().chain(web_host);
        spellings.any(|name| self.allowed.iter().any(|entry| names(entry, name)))
    }

    /// The private registries that speak TLS, which the proxy must end to add a header.
    pub fn private_over_tls(&self) -> impl Iterator<Item = &Url> {
        self.private.iter().map(|registry| &registry.url).filter(|url| url.scheme() == "https")
    }

    /// Only for downloads, so that nothing in the sandbox can publish in the operator's name.
    pub fn authorization(&self, method: &Method, url: &Url) -> Option<&HeaderValue> {
        let climbs = percent_decode_str(url.path()).decode_utf8_lossy().contains("..");
        let covers = |registry: &&PrivateRegistry| {
            let below = url.path().strip_prefix(registry.url.path().trim_end_matches('/'));
            registry.url.origin() == url.origin()
                && below.is_some_and(|below| below.is_empty() || below.starts_with('/'))
        };
        let is_download = matches!(*method, Method::GET | Method::HEAD) && !climbs;
        self.private.iter().find(covers).filter(|_| is_download).map(|found| &found.authorization)
    }
}

/// `host:port`, as it would be dialled.
pub fn authority(url: &Url) -> Option<String> {
    Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(safety_yaml: &str, env: &[(&str, &str)]) -> Hosts {
        let safety = crate::config::yaml::parse("safety.yaml", safety_yaml, &mut Vec::new());
        Hosts::new(&safety.unwrap(), &env.iter().copied().collect()).unwrap()
    }

    #[test]
    fn an_entry_allows_its_own_host_and_ports_only() {
        let hosts = hosts("allowed_hosts: ['*.corp.example', 'Mirror.example:8080']", &[]);
        assert!(hosts.allows("git.corp.example:443"));
        assert!(hosts.allows("mirror.example:8080"));
        assert!(!hosts.allows("git.corp.example:22"));
        assert!(!hosts.allows("notcorp.example:443"));
        assert!(!hosts.allows("mirror.example:443"));
    }

    #[test]
    fn credentials_are_for_downloads_from_the_registrys_own_path() {
        let registries = "registries: [{url: 'https://corp.example/npm/', token_env: T}]";
        let hosts = hosts(registries, &[("T", "t")]);
        let is_sent =
            |method, url: &str| hosts.authorization(&method, &url.parse().unwrap()).is_some();
        assert!(is_sent(Method::GET, "https://corp.example/npm/@a%2fb"));
        assert!(!is_sent(Method::PUT, "https://corp.example/npm/a"));
        for elsewhere in ["/npm-admin", "/npm/../admin", "/npm/..%2fadmin", ":8443/npm/a"] {
            assert!(!is_sent(Method::GET, &format!("https://corp.example{elsewhere}")));
        }
        assert!(!is_sent(Method::GET, "http://corp.example/npm/a"));
    }

    #[test]
    fn a_mirror_is_allowed_and_its_password_stays_behind() {
        let hosts = hosts("{}", &[("GOPROXY", "https://me:p%40ss@go.example/mod,direct")]);
        assert_eq!(hosts.variables["GOPROXY"], "https://go.example/mod,direct");
        assert!(hosts.allows("go.example:443"));
        let sent = hosts.authorization(&Method::GET, &"https://go.example/a".parse().unwrap());
        assert_eq!(sent.unwrap(), &format!("Basic {}", BASE64_STANDARD.encode("me:p@ss")));
    }
}
