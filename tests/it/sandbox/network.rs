//! The doors out of the sandbox, against servers of the test's own on loopback.

use std::sync::{Arc, Mutex};

use mini_ork::config::Safety;
use mini_ork::sandbox::{Command, Finished, Network};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use super::Inside;

const REGISTRY: &str = "registry.example";

/// Answers every request with `reached`, and keeps its head.
#[derive(Clone)]
struct Server {
    port: u16,
    heads: Arc<Mutex<Vec<String>>>,
    /// In PEM.
    certificate: String,
    tls: TlsAcceptor,
}

impl Server {
    /// As a proxy, it plays [`REGISTRY`] itself at the end of each tunnel, and connects nowhere.
    async fn start() -> Self {
        let made =
            rcgen::generate_simple_self_signed([REGISTRY.to_owned()]).expect("a certificate");
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .expect("TLS")
            .with_no_client_auth();
        let config = config.with_single_cert(vec![made.cert.der().clone()], key.into());
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let server = Self {
            port: listener.local_addr().expect("an address").port(),
            heads: Arc::default(),
            certificate: made.cert.pem(),
            tls: Arc::new(config.expect("a key")).into(),
        };
        let serving = server.clone();
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                if serving.answer(&mut client).await.starts_with("connect")
                    && let Ok(mut inner) = serving.tls.accept(client).await
                {
                    serving.answer(&mut inner).await;
                }
            }
        });
        server
    }

    async fn answer(&self, client: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> String {
        let (mut client, mut head) = (BufReader::new(client), String::new());
        while client.read_line(&mut head).await.expect("a request") > "\r\n".len() {}
        let head = head.to_lowercase();
        self.heads.lock().expect("no panic").push(head.clone());
        let body = "connection: close\r\ncontent-length: 7\r\n\r\nreached";
        let rest = if head.starts_with("connect") { "\r\n" } else { body };
        client.write_all(format!("HTTP/1.1 200 OK\r\n{rest}").as_bytes()).await.expect("an answer");
        client.flush().await.expect("an answer");
        head
    }

    /// The head of the request whose first line starts so.
    fn saw(&self, start: &str) -> String {
        let heads = self.heads.lock().expect("no panic");
        let found = heads.iter().find(|head| head.starts_with(start));
        found.unwrap_or_else(|| panic!("no `{start}` in {heads:?}")).clone()
    }

    /// A sandbox on a host that has this server as its corporate proxy, and trusts its CA.
    async fn in_front_of(&self, safety_yaml: &str) -> (Inside, tempfile::NamedTempFile) {
        let ca = tempfile::NamedTempFile::new().expect("a file");
        std::fs::write(&ca, &self.certificate).expect("a written file");
        let proxy = format!("http://me:made-up-password@127.0.0.1:{}", self.port);
        let env = [
            ("HTTPS_PROXY", proxy.as_str()),
            ("http_proxy", &proxy),
            ("NODE_EXTRA_CA_CERTS", ca.path().to_str().expect("a plain path")),
            ("REGISTRY_TOKEN", "made-up-registry-token"),
        ];
        (Inside::with_env(safety(safety_yaml), &env).await, ca)
    }
}

fn safety(yaml: &str) -> Safety {
    serde_saphyr::from_str(yaml).expect("valid settings")
}

async fn online(inside: &Inside, script: &str) -> Finished {
    inside.run(Command { network: Network::AllowedHosts, ..Command::shell(script) }).await
}

#[tokio::test(flavor = "multi_thread")]
async fn only_allowed_hosts_are_reached_and_only_through_the_proxy() {
    let (allowed, other) = (Server::start().await, Server::start().await);
    let inside =
        Inside::new(safety(&format!("allowed_hosts: ['127.0.0.1:{}']", allowed.port))).await;
    let get = |port| format!("curl -sf --noproxy '' http://127.0.0.1:{port}/");

    assert_eq!(online(&inside, &get(allowed.port)).await.output, "reached");
    assert_eq!(inside.shell(&get(allowed.port)).await.output, "");
    let every_way = format!("{0}; {0} --proxytunnel; {0} --noproxy '*'", get(other.port));
    let refused = online(&inside, &every_way).await;
    assert_eq!(refused.refused_hosts, [format!("127.0.0.1:{}", other.port)]);
    assert_eq!((refused.output.as_str(), other.heads.lock().unwrap().len()), ("", 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_forwarded_port_is_there_for_every_command() {
    let port = Server::start().await.port;
    let inside =
        Inside::new(safety(&format!("forwarded_ports: [{port}, '5432:127.0.0.1:{port}']"))).await;
    let script = format!("curl -sf http://localhost:{port}/ http://127.0.0.1:5432/");
    assert_eq!(inside.shell(&script).await.output, "reachedreached");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_corporate_proxy_and_its_ca_serve_commands_that_never_learn_its_password() {
    let proxy = Server::start().await;
    let (inside, _ca) = proxy.in_front_of(&format!("allowed_hosts: [{REGISTRY}]")).await;

    let script =
        format!("curl -sSf https://{REGISTRY}/a http://{REGISTRY}/b; env | grep -c made-up");
    assert_eq!(online(&inside, &script).await.output, "reachedreached0\n");
    assert!(proxy.saw("connect registry.example:443").contains("proxy-authorization: basic"));
    assert!(proxy.saw("get http://registry.example/b").contains("proxy-authorization: basic"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_private_registry_gets_its_token_from_the_host_and_only_for_downloads() {
    let registry = Server::start().await;
    let settings =
        format!("registries: [{{url: 'https://{REGISTRY}/npm', token_env: REGISTRY_TOKEN}}]");
    let (inside, _ca) = registry.in_front_of(&settings).await;

    let script = format!(
        "curl -sSf https://{REGISTRY}/npm/a https://{REGISTRY}/admin; curl -sSf -X PUT https://{REGISTRY}/npm/b
         python3 -c 'from urllib.request import urlopen; urlopen(\"https://{REGISTRY}/npm/c\")'
         env | grep -c made-up"
    );
    assert_eq!(online(&inside, &script).await.output, "reachedreachedreached0\n");
    let has_token =
        |start| registry.saw(start).contains("authorization: bearer made-up-registry-token");
    let requests = ["get /npm/a", "get /npm/c", "get /admin", "put /npm/b"];
    assert_eq!(requests.map(has_token), [true, true, false, false]);
}
