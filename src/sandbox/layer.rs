//! The steps in which bubblewrap builds a file system.

use std::path::{Path, PathBuf};

use super::{Access, Mount};

#[derive(Clone)]
pub enum Layer {
    Bind(Mount),
    Link { at: PathBuf, to: PathBuf },
    Hide(PathBuf),
}

impl Layer {
    /// Read-only, at its own place.
    pub fn shown(path: &Path) -> Self {
        Self::Bind(Mount::new(path, path, Access::ReadOnly))
    }

    pub fn place(&self) -> &Path {
        match self {
            Self::Bind(Mount { target: place, .. })
            | Self::Link { at: place, .. }
            | Self::Hide(place) => place,
        }
    }

    pub fn add_to(&self, launch: &mut tokio::process::Command) {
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

/// Covers each of the host's `paths` at every place where `layers` would show it.
pub fn hiding(paths: impl Iterator<Item = PathBuf>, layers: &[Layer]) -> Vec<Layer> {
    let paths: Vec<_> = paths.filter_map(|path| path.canonicalize().ok()).collect();
    let mut covers = Vec::new();
    for layer in layers {
        let Layer::Bind(Mount { source, target, .. }) = layer else { continue };
        let Ok(source) = source.canonicalize() else { continue };
        for within in paths.iter().filter_map(|path| path.strip_prefix(&source).ok()) {
            covers.push(Layer::Hide(target.components().chain(within.components()).collect()));
        }
    }
    covers
}
