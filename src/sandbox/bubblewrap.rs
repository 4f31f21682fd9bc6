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
use super::layer::{Layer, hiding};
use super::process::SUPERVISOR;
use super::proxy::Proxy;
use super::toolchains::{Toolchains, is_system};
use super::trust::Trust;
use super::{Access, Command, Egress, Host, Mount, Network, View, diagnosis, relay, system};
use crate::config::{ForwardedPort, Safety};
use crate::fault::bad_input;

pub const HOME: &str = "/home/sandbox";
pub const HISTORY: &str = "/run/mini-ork/objects";
const RELAY: &str = "/run/mini-ork/relay";
const DOORS: &str = "/run/mini-ork/doors";

/// Each names a file of keys, which may lie anywhere, even within a toolchain.
const CREDENTIAL_VARIABLES: &[&str] = &[
    "GOOGLE_APPLICATION_CREDENTIALS",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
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
    _own_files: TempDir,
}

impl Bubblewrap {
    pub fn new(safety: &Safety, host: Host<'_>) -> Result<Self> {
        let program = host.env.find_program("bwrap");
        let program = program.ok_or_else(|| bad_input!("{}", diagnosis::not_installed()))?;
        let mut toolchains = Toolchains::discover(host.env);
        let own_files = tempfile::tempdir()?;
        let mut system = system::layers(own_files.path())?;
        for path in &safety.allowed_paths {
            if !path.is_absolute() || !path.exists() {
                let path = path.display();
                return Err(bad_input!(
                    "safety.yaml: allowed_paths: {path} is not an existing, absolute path"
                ));
            }
            toolchains.add(path);
            system.retain(|layer| !matches!(layer, Layer::Link { at, .. } if at.starts_with(path) && at.starts_with("/etc")));
            system.push(Layer::shown(path));
        }
        let (hosts, egress) = (Hosts::new(safety, host.env)?, Egress::new(host.env));
        let Trust { bundle, registries } = Trust::new(&egress, &hosts)?;
        let mut variables = hosts.variables.clone();
        if let Some(bundle) = bundle {
            fs::write(own_files.path().join("ca.pem"), bundle)?;
            let inside = format!("{}/ca.pem", system::OWN_FILES);
            variables.extend(CA_VARIABLES.iter().map(|&name| (name.into(), inside.clone())));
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
            _own_files: own_files,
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
        let mut layers: Vec<_> =
            self.system.iter().cloned().chain(roots.map(Layer::shown)).collect();

        let secrets = self.private.iter().cloned().chain(toolchains.credential_files());
        layers.extend(hiding(secrets, &layers));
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

/// bubblewrap follows links when it creates a mount point, and an earlier command may have left one.
fn refuse_planted_links(target: &Path, inside: &Path, on_host: &Path) -> Result<()> {
    for step in target.strip_prefix(inside).into_iter().flat_map(Path::ancestors) {
        let is_link = !step.as_os_str().is_empty() && on_host.join(step).is_symlink();
        ensure!(!is_link, "cannot mount {}: {} is a link", target.display(), step.display());
    }
    Ok(())
}
