//! A real PostgreSQL and a real S3 server, which end with the test that started them.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tempfile::TempDir;

use super::{isolated, tool};

/// The first column of what `sql` returns, in the database that `MINI_ORK_DB` would call `database`.
pub async fn query(database: &str, sql: &str) -> Vec<String> {
    sqlx::any::install_default_drivers();
    let is_url = database.contains("://");
    let url = if is_url { database.to_owned() } else { format!("sqlite://{database}") };
    let mut connection = AnyConnection::connect(&url).await.expect("the database exists");
    let rows = sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(&mut connection).await;
    connection.close().await.ok();
    rows.unwrap_or_else(|error| panic!("{sql}: {error}"))
}

/// A loopback address of its own with free ports, so that nobody takes one while its server is down.
fn own_address<const PORTS: usize>() -> (Ipv4Addr, [u16; PORTS]) {
    static NEXT: AtomicU8 = AtomicU8::new(2);
    let [.., high, low] = std::process::id().to_be_bytes();
    let address = Ipv4Addr::new(127, high, low, NEXT.fetch_add(1, Ordering::Relaxed));
    let sockets = [(); PORTS].map(|()| TcpListener::bind((address, 0)).expect("a free port"));
    (address, sockets.map(|socket| socket.local_addr().expect("an address").port()))
}

/// PostgreSQL refuses to run as root, so a server gets a user namespace, which also ends it whole.
fn confined() -> Command {
    let mut command = isolated("bwrap", "/".as_ref());
    command.args("--unshare-user --uid 65534 --unshare-pid --unshare-ipc --die-with-parent --ro-bind / / --dev /dev".split(' '));
    command
}

fn end(server: &mut Child) {
    server.kill().and_then(|()| server.wait()).expect("the server ends");
}

pub struct Postgres {
    /// Reads a line of arguments for `pg_ctl` at a time, and answers with its exit code.
    control: Child,
    pub url: String,
}

impl Postgres {
    pub fn start() -> Self {
        let (address, [port]) = own_address();
        let script = format!(
            r#"export PGDATA=/dev/shm/db PGCTLTIMEOUT=300
            "$0/initdb" -N -U ork >/dev/null || exit
            while read -r order; do
                "$0/pg_ctl" -s -l /dev/shm/log -o "-F -k /dev/shm -h {address} -p {port}" $order </dev/null >&2
                echo $?
            done"#
        );
        let mut control = confined();
        control.args(["sh", "-c", &script]).arg(tool("conda/bin"));
        let control = control.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let control = control.spawn().expect("bubblewrap is installed");
        let mut server = Self { control, url: format!("postgres://ork@{address}:{port}/postgres") };
        server.recover();
        server
    }

    /// Ends it with no warning to its clients and no checkpoint.
    pub fn crash(&mut self) {
        self.order("stop -m immediate");
    }

    /// Returns once it takes connections.
    pub fn recover(&mut self) {
        self.order("start");
    }

    fn order(&mut self, order: &str) {
        let (orders, answers) = (self.control.stdin.as_mut(), self.control.stdout.as_mut());
        writeln!(orders.expect("a pipe"), "{order}").expect("initdb has succeeded");
        let answer = BufReader::new(answers.expect("a pipe")).lines().next();
        assert_eq!(answer.and_then(Result::ok).as_deref(), Some("0"), "pg_ctl {order}");
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        end(&mut self.control);
    }
}

/// `SeaweedFS`, with one bucket and one pair of keys.
pub struct Seaweed {
    server: Child,
    endpoint: String,
    dir: TempDir,
}

impl Seaweed {
    const KEY: &str = "made-up-key-id";
    const SECRET: &str = "made-up-secret-key";

    pub fn start() -> Self {
        const PORTS: [&str; 8] = [
            "s3.port",
            "s3.port.grpc",
            "master.port",
            "master.port.grpc",
            "volume.port",
            "volume.port.grpc",
            "filer.port",
            "filer.port.grpc",
        ];
        let (dir, (address, ports)) =
            (tempfile::tempdir().expect("a directory"), own_address::<8>());
        let keys = serde_json::json!({"identities": [{
            "name": "ork",
            "credentials": [{"accessKey": Self::KEY, "secretKey": Self::SECRET}],
            "actions": ["Admin", "Read", "Write", "List"],
        }]});
        fs::write(dir.path().join("s3.json"), keys.to_string()).expect("a written file");
        let mut server = confined();
        // It has sockets in /tmp, whatever it is told.
        server.arg("--bind").arg(dir.path()).arg("/tmp");
        server.arg("--ro-bind").arg(tool("seaweedfs/bin/weed")).arg("/tmp/weed");
        server.args(
            "/tmp/weed server -dir=/tmp -master.peers=none -master.telemetry=false".split(' '),
        );
        server.args(
            "-master.volumeSizeLimitMB=256 -volume.max=32 -volume.minFreeSpace=10MiB".split(' '),
        );
        server.args([
            "-s3",
            "-s3.config=/tmp/s3.json",
            "-s3.port.iceberg=0",
            &format!("-ip={address}"),
        ]);
        server.args(PORTS.iter().zip(ports).map(|(name, port)| format!("-{name}={port}")));
        server
            .stdout(Stdio::null())
            .stderr(fs::File::create(dir.path().join("log")).expect("a log"));
        let server = server.spawn().expect("bubblewrap is installed");

        let seaweed = Self { server, endpoint: format!("http://{address}:{}", ports[0]), dir };
        let started = Instant::now();
        while seaweed.request("PUT", "").is_none() && seaweed.request("GET", "").is_none() {
            let log = || fs::read_to_string(seaweed.dir.path().join("log")).unwrap_or_default();
            assert!(started.elapsed() < Duration::from_mins(2), "no bucket:\n{}", log());
            std::thread::sleep(Duration::from_millis(100));
        }
        seaweed
    }

    /// What has mini-ork keep its evidence here.
    pub fn env(&self) -> [(String, String); 5] {
        [
            ("MINI_ORK_EVIDENCE_URL", "s3://evidence/mini-ork"),
            ("AWS_ENDPOINT_URL", &self.endpoint),
            ("AWS_ALLOW_HTTP", "true"),
            ("AWS_ACCESS_KEY_ID", Self::KEY),
            ("AWS_SECRET_ACCESS_KEY", Self::SECRET),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
    }

    /// How many objects the bucket has, by another client's count.
    pub fn objects(&self) -> usize {
        self.request("GET", "?list-type=2").expect("a listing").matches("<Size>").count()
    }

    fn request(&self, method: &str, query: &str) -> Option<String> {
        let mut curl = isolated("curl", "/".as_ref());
        curl.args(["-sf", "-m", "60", "--aws-sigv4", "aws:amz:us-east-1:s3", "-X", method]);
        curl.args(["-u", &format!("{}:{}", Self::KEY, Self::SECRET)]);
        let output = curl.arg(format!("{}/evidence{query}", self.endpoint)).output().expect("curl");
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

impl Drop for Seaweed {
    fn drop(&mut self) {
        end(&mut self.server);
    }
}
