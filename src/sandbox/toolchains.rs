//! Which of the host's tools and variables a command gets.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::config::Environment;

/// Variables that name a directory, which is then shown too.
const PATH_VARIABLES: &[&str] =
    &["RUSTUP_HOME", "PYENV_ROOT", "GOROOT", "JAVA_HOME", "SSL_CERT_DIR"];
const PLAIN_VARIABLES: &[&str] = &["RUSTUP_TOOLCHAIN", "PYENV_VERSION", "TZ"];

/// Where package managers keep tokens, relative to a toolchain's prefix.
const CREDENTIAL_FILES: &[&str] = &[
    "credentials",
    "credentials.toml",
    "etc/npmrc",
    "etc/gitconfig",
    "pip.conf",
    ".condarc",
    ".env",
    ".git/config",
    ".netrc",
    ".npmrc",
];

/// These hold far more than a toolchain, so none is ever shown whole.
const SHARED_DIRS: &[&str] =
    &["/", "/etc", "/home", "/mnt", "/opt", "/root", "/run", "/srv", "/tmp", "/var"];

/// The allow-listed environment.
pub fn variables(env: &Environment) -> BTreeMap<String, String> {
    let search_path = env.search_path();
    let search_path: Vec<_> = search_path.iter().map(|dir| dir.to_string_lossy()).collect();
    let mut variables = BTreeMap::from([
        ("PATH".to_owned(), search_path.join(":")),
        ("LANG".to_owned(), "C.UTF-8".to_owned()),
        ("TERM".to_owned(), "dumb".to_owned()),
        ("CI".to_owned(), "true".to_owned()),
    ]);
    // These two find their toolchains under `$HOME` by default, and ours is another one.
    for (name, default) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
        let dir = env.path("HOME").map(|home| home.join(default)).filter(|dir| dir.is_dir());
        variables.extend(dir.map(|dir| (name.to_owned(), dir.to_string_lossy().into_owned())));
    }
    let passed_on = PATH_VARIABLES.iter().chain(PLAIN_VARIABLES);
    variables.extend(passed_on.filter_map(|&name| Some((name.into(), env.get(name)?.into()))));
    variables
}

/// Host paths to show read-only, each at its own place.
#[derive(Debug, Clone)]
pub struct Toolchains {
    roots: BTreeSet<PathBuf>,
    user_home: Option<PathBuf>,
}

impl Toolchains {
    pub fn discover(env: &Environment) -> Self {
        let mut toolchains = Self { roots: BTreeSet::new(), user_home: env.path("HOME") };
        for dir in env.search_path() {
            toolchains.add_program_dir(&dir);
        }
        let variables = variables(env);
        for path in PATH_VARIABLES.iter().filter_map(|&name| variables.get(name)) {
            toolchains.add_exactly(Path::new(path));
        }
        toolchains
    }

    /// Adds a directory, or a program together with the installation that it belongs to.
    pub fn add(&mut self, path: &Path) {
        match path.parent() {
            Some(dir) if path.is_file() && is_program_dir(dir) => self.add_program_dir(dir),
            _ if is_program_dir(path) => self.add_program_dir(path),
            _ => self.add_exactly(path),
        }
    }

    /// The outermost paths: each covers whatever lies below it.
    pub fn roots(&self) -> impl Iterator<Item = &Path> {
        let is_covered = |root: &Path| root.ancestors().skip(1).any(|up| self.roots.contains(up));
        self.roots.iter().map(PathBuf::as_path).filter(move |root| !is_covered(root))
    }

    pub fn credential_files(&self) -> impl Iterator<Item = PathBuf> {
        let candidates =
            self.roots.iter().flat_map(|root| CREDENTIAL_FILES.iter().map(|f| root.join(f)));
        candidates.filter(|file| file.is_file())
    }

    fn add_program_dir(&mut self, dir: &Path) {
        self.add_installation(dir);
        if is_system(dir) {
            return;
        }
        // pipx, uv, Homebrew and virtual environments all link to programs that live elsewhere.
        let links = fs::read_dir(dir).into_iter().flatten().flatten();
        let links = links.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        let targets: BTreeSet<_> = links.flat_map(|link| link_chain(link.path())).collect();
        for target in targets {
            match target.parent() {
                Some(dir) if is_program_dir(dir) => self.add_installation(dir),
                _ => self.add_exactly(&target),
            }
        }
    }

    /// `X/bin` needs the rest of `X`, unless `X` is a place where the user keeps other things.
    fn add_installation(&mut self, program_dir: &Path) {
        match program_dir.parent().filter(|_| is_program_dir(program_dir)) {
            Some(prefix) if !self.is_too_wide(prefix) => self.add_exactly(prefix),
            Some(prefix) => {
                self.add_exactly(program_dir);
                self.add_exactly(&prefix.join("lib"));
            }
            None => self.add_exactly(program_dir),
        }
    }

    fn add_exactly(&mut self, path: &Path) {
        // Behind a link, a toolchain still names its real place, as in its scripts' first lines.
        let Some(real) = path.canonicalize().ok().filter(|_| path.is_absolute()) else { return };
        if !self.is_too_wide(path) && !self.is_too_wide(&real) {
            self.roots.extend([normalized(path), real]);
        }
    }

    fn is_too_wide(&self, path: &Path) -> bool {
        let path = normalized(path);
        let is_shared = SHARED_DIRS.iter().any(|dir| path == Path::new(dir))
            || ["/proc", "/dev", "/sys"].iter().any(|kernel| path.starts_with(kernel));
        let holds_home = |home: &PathBuf| home.join(".local").starts_with(&path);
        is_shared || self.user_home.as_ref().is_some_and(holds_home)
    }
}

pub fn is_system(path: &Path) -> bool {
    super::system::SYSTEM_DIRS.iter().any(|dir| path.starts_with(dir))
}

fn is_program_dir(dir: &Path) -> bool {
    ["bin", "sbin", "shims", ".bin"].iter().any(|name| dir.ends_with(name))
}

/// Every path that is visited on the way from `link` to a real file.
fn link_chain(link: PathBuf) -> impl Iterator<Item = PathBuf> {
    const MAX_LINKS: usize = 16;
    let follow = |link: &PathBuf| Some(normalized(&link.parent()?.join(fs::read_link(link).ok()?)));
    std::iter::successors(Some(link), follow).skip(1).take(MAX_LINKS)
}

/// Resolves `..` without following links, so that a tool keeps the path it was installed at.
fn normalized(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut result, component| {
        if component == std::path::Component::ParentDir {
            result.pop();
        } else {
            result.push(component);
        }
        result
    })
}
