//! The part of the host's system that every command sees.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::layer::Layer;
use super::{Access, Mount};

pub const SYSTEM_DIRS: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix"];

/// Where the files that are made for the sandbox are shown. Every mount adds to the time that a
/// command takes to start, so small settings are copied there and linked to.
pub const OWN_FILES: &str = "/run/mini-ork/etc";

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

/// `own_files` is an empty directory on the host, which this fills.
pub fn layers(own_files: &Path) -> Result<Vec<Layer>> {
    let mut layers = vec![Layer::Bind(Mount::new(own_files, OWN_FILES, Access::ReadOnly))];
    for dir in SYSTEM_DIRS.iter().map(Path::new).filter(|dir| dir.exists()) {
        let link = fs::read_link(dir).map(|to| Layer::Link { at: dir.to_owned(), to });
        layers.push(link.unwrap_or_else(|_| Layer::shown(dir)));
    }
    let etc = Path::new("/etc");
    let mut settings: Vec<_> = ETC_CERTIFICATES.iter().map(|name| etc.join(name)).collect();
    for entry in fs::read_dir(etc)? {
        let name = entry?.file_name();
        if ETC_PREFIXES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            settings.push(etc.join(name));
        }
    }
    let mut files: Vec<_> =
        ETC_GENERATED.iter().map(|&(name, text)| (etc.join(name), text.into())).collect();
    for path in settings.into_iter().filter(|path| path.exists()) {
        // A copy of the linker's cache would miss a library that is installed while we run.
        match fs::read(&path).ok().filter(|_| !path.ends_with("ld.so.cache")) {
            Some(content) => files.push((path, content)),
            None => layers.push(Layer::shown(&path)),
        }
    }
    for (at, content) in files {
        let name = at.file_name().unwrap_or_default();
        fs::write(own_files.join(name), content)?;
        layers.push(Layer::Link { to: Path::new(OWN_FILES).join(name), at });
    }
    Ok(layers)
}
