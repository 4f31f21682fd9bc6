//! What the tests share.

mod project;

use std::path::Path;
use std::process::Command;

pub use project::Project;

pub const BINARY: &str = env!("CARGO_BIN_EXE_mini-ork");

/// All that a process under test inherits: how to find toolchains and trust certificates.
pub fn toolchain_env() -> Vec<(String, String)> {
    let names = [
        "PATH",
        "RUSTUP_HOME",
        "RUSTUP_TOOLCHAIN",
        "PYENV_ROOT",
        "SSL_CERT_FILE",
        "NODE_EXTRA_CA_CERTS",
        "PIP_CERT",
        "REQUESTS_CA_BUNDLE",
    ];
    names.iter().filter_map(|&name| Some((name.to_owned(), std::env::var(name).ok()?))).collect()
}

/// `program` with a cleared environment and `home` as its home directory.
pub fn isolated(program: &str, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(toolchain_env()).env("HOME", home).env("GIT_CONFIG_NOSYSTEM", "1");
    command
}
