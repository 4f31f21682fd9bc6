//! The real `mini-ork` binary, set up as an operator would, against the stand-ins.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::github::GitHub;
use crate::model::{ModelServer, Reply};

/// Marks the requests of the node that writes a reproduction, which most tests do without.
pub const REPRODUCER: &str = "You write the test that decides";

const PATIENCE: Duration = Duration::from_mins(2);

/// All that a process under test inherits: how to find toolchains and trust certificates.
pub fn toolchain_env() -> Vec<(String, String)> {
    let variable = |name: &str| Some((name.to_owned(), std::env::var(name).ok()?));
    let names = [
        "RUSTUP_HOME",
        "RUSTUP_TOOLCHAIN",
        "PYENV_ROOT",
        "SSL_CERT_FILE",
        "NODE_EXTRA_CA_CERTS",
        "PIP_CERT",
        "REQUESTS_CA_BUNDLE",
    ];
    names
        .into_iter()
        .filter_map(variable)
        .chain([("PATH".to_owned(), SEARCH_PATH.clone())])
        .collect()
}

/// `PATH`, with Python itself in place of a version manager's shims, which take longer to start
/// than most of the suites here take to run.
pub static SEARCH_PATH: LazyLock<String> = LazyLock::new(|| {
    let script = "import os, sys; print(os.path.dirname(sys.executable))";
    let python =
        Command::new("python3").args(["-c", script]).output().expect("Python is installed");
    let real = String::from_utf8_lossy(&python.stdout);
    let path = std::env::var("PATH").expect("PATH is set");
    let dirs = path
        .split(':')
        .map(|dir| if dir.ends_with(".pyenv/shims") { real.trim_end() } else { dir });
    dirs.collect::<Vec<_>>().join(":")
});

/// The service is killed when this is dropped.
pub struct Deployment {
    pub github: GitHub,
    pub model: ModelServer,
    /// The service's whole environment, from its next start.
    pub env: BTreeMap<String, String>,
    binary: PathBuf,
    service: Option<Child>,
    dir: TempDir,
}

impl Deployment {
    pub async fn new(binary: impl Into<PathBuf>) -> Self {
        let (github, model) = (GitHub::start().await, ModelServer::start().await);
        model.always(REPRODUCER, Reply::text("No test."));
        let dir = tempfile::tempdir().expect("a temporary directory");
        let path = |name: &str| dir.path().join(name).display().to_string();
        fs::write(path("app.pem"), github.private_key_pem()).expect("a written key");
        let own = [
            ("HOME", path("")),
            ("MINI_ORK_HOME", path("home")),
            ("MINI_ORK_APP_ID", github.app_id().to_string()),
            ("MINI_ORK_PRIVATE_KEY_FILE", path("app.pem")),
            ("MINI_ORK_WEBHOOK_SECRET", github.webhook_secret()),
            ("GITHUB_API_URL", github.api_url()),
            ("GITHUB_SERVER_URL", github.server_url()),
            ("GITHUB_GRAPHQL_URL", github.graphql_url()),
            ("ANTHROPIC_API_KEY", model.api_key()),
            ("ANTHROPIC_BASE_URL", model.base_url()),
        ];
        let env = toolchain_env()
            .into_iter()
            .chain(own.map(|(name, value)| (name.to_owned(), value)))
            .collect();
        Self { github, model, env, binary: binary.into(), service: None, dir }
    }

    /// The run home.
    pub fn home(&self) -> PathBuf {
        self.dir.path().join("home")
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(args).env_clear().envs(&self.env).current_dir(self.dir.path());
        command
    }

    /// Starts `mini-ork serve`, and has GitHub's webhooks sent to it. Returns their URL.
    pub async fn serve(&mut self, args: &[&str]) -> String {
        self.start(args);
        self.listening().await
    }

    pub fn start(&mut self, args: &[&str]) {
        let log = fs::File::create(self.log_file()).expect("a log file");
        let service =
            self.command(&["serve", "--listen", "127.0.0.1:0"]).args(args).stderr(log).spawn();
        self.service = Some(service.expect("the binary is built"));
    }

    /// Waits until the service takes webhooks, and has them sent to it. Returns their URL.
    pub async fn listening(&self) -> String {
        let listening = || {
            Some(self.log().split_once("listening on ")?.1.split_once(['\n', '"'])?.0.to_owned())
        };
        let failed = || {
            self.log()
                .contains("error: ")
                .then(|| panic!("the service did not start:\n{}", self.log()))
        };
        let url = format!(
            "{}/webhook",
            self.until("the service listens", || listening().or_else(failed)).await
        );
        self.github.send_webhooks_to(&url);
        url
    }

    pub fn process_id(&self) -> u32 {
        self.service.as_ref().expect("the service runs").id()
    }

    /// Ends the service with no chance to clean up.
    pub fn kill(&mut self) {
        if let Some(mut service) = self.service.take() {
            service.kill().and_then(|()| service.wait()).expect("the service ends");
        }
    }

    /// Ends the service as a process manager would.
    pub fn terminate(&mut self) -> ExitStatus {
        let mut service = self.service.take().expect("the service runs");
        signal(&service, "TERM");
        service.wait().expect("the service ends")
    }

    /// What the service has logged since its last start.
    pub fn log(&self) -> String {
        fs::read_to_string(self.log_file()).unwrap_or_default()
    }

    /// Waits until `look` finds something, and panics with the service's log if it never does.
    pub async fn until<T>(&self, what: &str, mut look: impl FnMut() -> Option<T>) -> T {
        let started = Instant::now();
        loop {
            if let Some(found) = look() {
                return found;
            }
            assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}:\n{}", self.log());
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    fn log_file(&self) -> PathBuf {
        self.dir.path().join("service.log")
    }
}

impl Drop for Deployment {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Sends the signal with this `name`, such as `INT`, to `process`.
pub fn signal(process: &Child, name: &str) {
    let sent =
        Command::new("/bin/sh").args(["-c", &format!("kill -{name} {}", process.id())]).status();
    assert!(sent.expect("a shell").success());
}
