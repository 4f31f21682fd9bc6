//! The certificates that commands trust: the host's, and one of ours for private registries.
//!
//! To add a credential to a request, the proxy has to be the server that the package manager
//! speaks TLS with. The authority that vouches for it is made anew by each process, and its key is
//! dropped once the registries' certificates are signed.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use url::Url;

use super::Egress;
use super::hosts::{Hosts, authority};

const SYSTEM_BUNDLES: &[&str] = &[
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/cert.pem",
];

pub struct Trust {
    /// In PEM. Absent where the system's certificates are all that is needed.
    pub bundle: Option<Vec<u8>>,
    /// By `host:port`.
    pub registries: BTreeMap<String, TlsAcceptor>,
}

impl Trust {
    pub fn new(egress: &Egress, hosts: &Hosts) -> Result<Self> {
        let mut pems: Vec<_> = egress.certificates().map(|(_, pem)| pem).collect();
        let mut registries = BTreeMap::new();
        if hosts.private_over_tls().next().is_some() {
            let issuer = issuer()?;
            pems.push(issuer.pem().into_bytes());
            for url in hosts.private_over_tls() {
                registries.extend(authority(url).zip(Some(acceptor(url, &issuer)?)));
            }
        }
        let bundle = (!pems.is_empty()).then(|| {
            pems.extend(SYSTEM_BUNDLES.iter().find_map(|file| std::fs::read(file).ok()));
            pems.dedup();
            pems.join(&b'\n')
        });
        Ok(Self { bundle, registries })
    }
}

fn issuer() -> Result<CertifiedIssuer<'static, KeyPair>> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "mini-ork's proxy");
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    Ok(CertifiedIssuer::self_signed(params, KeyPair::generate()?)?)
}

fn acceptor(url: &Url, issuer: &CertifiedIssuer<'_, KeyPair>) -> Result<TlsAcceptor> {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let mut params = CertificateParams::new([host.to_owned()])?;
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    // Python 3.13 refuses a certificate without it.
    params.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    let chain = vec![params.signed_by(&key, issuer)?.into()];
    let key = PrivatePkcs8KeyDer::from(key.serialize_der());
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key.into())?;
    Ok(Arc::new(config).into())
}
