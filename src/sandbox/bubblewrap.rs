//! The bubblewrap command line for one command.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::doors::{self, Doors};
use super::egress::CA_VARIABLES;
use super::hosts::Hosts;
use super::process::SUPERVISOR;
use super::proxy::Proxy;
use super::toolchains::{Toolchains, is_system};
use super::trust::Trust;
use super::{Access, Command, Egress, Host, Mount, Network, View, diagnosis, relay};
use crate::config::{ForwardedPort, Safety};
use crate::fault::bad_input;

pub const HOME: &str = "/home/sandbox";
pub const HISTORY: &str = "/run/mini-ork/objects";
const RELAY: &str = "/run/mini-ork/relay";
const DOORS: &str = "/run/mini-ork/doors";
const CA_BUNDLE: &str = "/run/mini-ork/ca.pem";

/// Each names a file of keys, which may lie anywhere, even within a toolchain.
const CREDENTIAL_VARIABLES: &[&str] = &[
    "GOOGLE_APPLICATION_CREDENTIALS",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
];

pub const SYSTEM_DIRS: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix"];

/// `/etc` is listed, not shown whole: started by root, the sandbox could read all of root's files.
const ETC_PREFIXES: &[&str] = &[
    "alternatives",
    "ca-certificates",
    "fonts",
    "java",
    "ld.so.",
    "localtime",
    "mime.types",
    "os-release",
    "perl",
    "php",
    "protocols",
    "python",
    "services",
    "timezone",
];
const ETC_CERTIFICATES: &[&str] =
    &["ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/ca-trust", "pki/tls/certs"];

/// Commands run as an ordinary user, since databases and many test suites refuse root.
const ETC_GENERATED: &[(&str, &str)] = &[
    ("passwd", "sandbox:x:1000:1000::/home/sandbox:/bin/sh\n"),
    ("group", "sandbox:x:1000:\n"),
    ("hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n"),
];
const ISOLATION: &str = "--unshare-all --unshare-user --uid 1000 --gid 1000 --hostname sandbox \
                         --cap-drop ALL --die-with-parent --new-session --as-pid-1 \
                         --proc /proc --dev /dev --tmpfs /tmp --dir /var/tmp";

pub struct Bubblewrap {
    program: PathBuf,
    relay: PathBuf,
    system: Vec<Layer>,
    toolchains: Toolchains,
    private: Vec<PathBuf>,
    /// Those that lead to the operator's mirrors and certificates.
    pub variables: BTreeMap<String, String>,
    proxy: Arc<Proxy>,
    forwarded_ports: Vec<ForwardedPort>,
    _generated_etc: TempDir,
}

/// One step in building the sandbox's file system.
#[derive(Clone)]
enum Layer {
    Bind(Mount),
    Link { at: PathBuf, to: PathBuf },
    Hide(PathBuf),
}

impl Bubblewrap {
    pub fn new(safety: &Safety, host: Host<'_>) -> Result<Self> {
        let program = host.env.find_program("bwrap");
        let program = program.ok_or_else(|| bad_input!("{}", diagnosis::not_installed()))?;
        let mut toolchains = Toolchains::discover(host.env);
        let generated_etc = tempfile::tempdir()?;
        let mut system = system_layers(generated_etc.path())?;
        for path in &safety.allowed_paths {
            if !path.is_absolute() || !path.exists() {
                let path = path.display();
                return Err(bad_input!(
                    "safety.yaml: allowed_paths: {path} is not an existing, absolute path"
                ));
            }
            toolchains.add(path);
            system.push(shown(path));
        }
        let (hosts, egress) = (Hosts::new(safety, host.env)?, Egress::new(host.env));
        let Trust { bundle, registries } = Trust::new(&egress, &hosts)?;
        let mut variables = hosts.variables.clone();
        if let Some(bundle) = bundle {
            let file = generated_etc.path().join("ca.pem");
            fs::write(&file, bundle)?;
            system.push(Layer::Bind(Mount::new(file, CA_BUNDLE, Access::ReadOnly)));
            variables.extend(CA_VARIABLES.iter().map(|&name| (name.into(), CA_BUNDLE.into())));
        }
        let Host { program: relay, env, mut private } = host;
        private.extend(CREDENTIAL_VARIABLES.iter().filter_map(|name| env.path(name)));
        Ok(Self {
            program,
            relay,
            system,
            toolchains,
            private,
            variables,
            proxy: Arc::new(Proxy { hosts, registries, egress }),
            forwarded_ports: safety.forwarded_ports.clone(),
            _generated_etc: generated_etc,
        })
    }

    pub fn open_doors(&self, command: &Command) -> Result<Option<Doors>> {
        let mut ports = self.forwarded_ports.clone();
        ports.extend(command.host_port.map(ForwardedPort::local));
        Doors::open((command.network == Network::AllowedHosts).then_some(&self.proxy), &ports)
    }

    pub fn launch(
        &self,
        view: &View,
        command: &Command,
        mut variables: BTreeMap<String, String>,
        doors: Option<&Doors>,
    ) -> Result<tokio::process::Command> {
        let mut layers = self.layers(view)?;
        let mut argv = SUPERVISOR.to_vec();
        if let Some(doors) = doors {
            layers.push(Layer::Bind(Mount::new(&self.relay, RELAY, Access::ReadOnly)));
            layers.push(Layer::Bind(Mount::new(doors.dir(), DOORS, Access::ReadOnly)));
            argv.extend([RELAY, relay::SUBCOMMAND, DOORS, "--"]);
        }
        if command.network == Network::AllowedHosts {
            variables.extend(doors::proxy_variables());
        }
        variables.retain(|name, _| !command.private_env.contains_key(name));

        let mut launch = tokio::process::Command::new(&self.program);
        // A repository's variables, such as `LD_PRELOAD`, must not reach bubblewrap itself.
        launch.env_clear().envs(&command.private_env).args(ISOLATION.split_whitespace());
        for (name, value) in &variables {
            launch.args(["--setenv", name, value]);
        }
        for layer in &layers {
            layer.add_to(&mut launch);
        }
        launch.arg("--chdir").arg(view.shown_at.join(&command.dir).components().as_path());
        launch.arg("--").args(argv).args(&command.argv);
        Ok(launch)
    }

    fn layers(&self, view: &View) -> Result<Vec<Layer>> {
        let mut toolchains = self.toolchains.clone();
        for tool in &view.tools {
            toolchains.add(tool);
        }
        let roots = toolchains
            .roots()
            .filter(|root| !is_system(root) && !root.starts_with("/etc/ssl/certs"));
        let mut layers: Vec<_> = self.system.iter().cloned().chain(roots.map(shown)).collect();

        let secrets = self.private.iter().cloned().chain(toolchains.credential_files());
        let secrets = secrets.filter_map(|secret| secret.canonicalize().ok());
        let hidden: Vec<_> = secrets.flat_map(|secret| places_of(&secret, &layers)).collect();
        layers.extend(hidden.into_iter().map(Layer::Hide));
        // Whatever the host has at this place is another tree than the one under test.
        layers.retain(|layer| !layer.place().starts_with(&view.shown_at));

        for mount in &view.mounts {
            refuse_planted_links(&mount.target, &view.shown_at, &view.tree)?;
            refuse_planted_links(&mount.target, Path::new(HOME), &view.home)?;
        }
        layers.push(Layer::Bind(Mount::new(&view.tree, &view.shown_at, Access::ReadWrite)));
        layers.push(Layer::Bind(Mount::new(&view.home, HOME, Access::ReadWrite)));
        layers.extend(view.mounts.iter().cloned().map(Layer::Bind));
        layers.sort_by_key(|layer| layer.place().components().count());
        Ok(layers)
    }
}

impl Layer {
    fn place(&self) -> &Path {
        match self {
            Self::Bind(Mount { target: place, .. })
            | Self::Link { at: place, .. }
            | Self::Hide(place) => place,
        }
    }

    fn add_to(&self, launch: &mut tokio::process::Command) {
        match self {
            Self::Bind(Mount { source, access: Access::ReadOnly, .. }) => {
                launch.arg("--ro-bind").arg(source)
            }
            Self::Bind(Mount { source, access: Access::ReadWrite, .. }) => {
                launch.arg("--bind").arg(source)
            }
            Self::Link { to, .. } => launch.arg("--symlink").arg(to),
            Self::Hide(place) if place.is_dir() => launch.arg("--tmpfs"),
            // Bound as a device, it reads as empty; tools fail on settings they cannot open.
            Self::Hide(_) => launch.args(["--dev-bind", "/dev/null"]),
        };
        launch.arg(self.place());
    }
}

fn shown(path: &Path) -> Layer {
    Layer::Bind(Mount::new(path, path, Access::ReadOnly))
}

fn system_layers(generated_etc: &Path) -> Result<Vec<Layer>> {
    let mut layers = Vec::new();
    for dir in SYSTEM_DIRS.iter().map(Path::new).filter(|dir| dir.exists()) {
        let link = fs::read_link(dir).map(|to| Layer::Link { at: dir.to_owned(), to });
        layers.push(link.unwrap_or_else(|_| shown(dir)));
    }
    let etc = Path::new("/etc");
    let mut settings: Vec<_> = ETC_CERTIFICATES.iter().map(|name| etc.join(name)).collect();
    for entry in fs::read_dir(etc)? {
        let name = entry?.file_name();
        if ETC_PREFIXES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            settings.push(etc.join(name));
        }
    }
    layers.extend(settings.iter().filter(|path| path.exists()).map(|path| shown(path)));
    for (name, content) in ETC_GENERATED {
        let file = generated_etc.join(name);
        fs::write(&file, content)?;
        layers.push(Layer::Bind(Mount::new(file, etc.join(name), Access::ReadOnly)));
    }
    Ok(layers)
}

/// Every place at which `layers` would show the host's `path`.
fn places_of(path: &Path, layers: &[Layer]) -> Vec<PathBuf> {
    let place = |layer: &Layer| {
        let Layer::Bind(mount) = layer else { return None };
        let within = path.strip_prefix(mount.source.canonicalize().ok()?).ok()?;
        Some(mount.target.components().chain(within.components()).collect())
    };
    layers.iter().filter_map(place).collect()
}

/// bubblewrap follows links when it creates a mount point, and an earlier command may have left one.
fn refuse_planted_links(target: &Path, inside: &Path, on_host: &Path) -> Result<()> {
    for step in target.strip_prefix(inside).into_iter().flat_map(Path::ancestors) {
        let is_link = !step.as_os_str().is_empty() && on_host.join(step).is_symlink();
        ensure!(!is_link, "cannot mount {}: {} is a link", target.display(), step.display());
    }
    Ok(())
}
