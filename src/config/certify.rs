//! `certify:` in a repository's settings: which pull requests are judged, and which may go unproven.

use std::time::Duration;

use globset::{GlobBuilder, GlobSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Span;

/// Manifests, lock files and CI settings, for whose changes nobody writes a test.
const EXEMPT: &[&str] = &[
    "**/{Cargo.toml,go.mod,package.json,pnpm-workspace.yaml,pyproject.toml,setup.cfg,Pipfile,Gemfile}",
    "**/*requirements*.{txt,in}",
    "**/requirements/*.{txt,in}",
    "**/{*.lock,*-lock.json,*-lock.yaml,go.sum,npm-shrinkwrap.json}",
    "**/{.gitignore,.editorconfig}",
    "{.github,.circleci}/**",
    "{.gitlab-ci.yml,.pre-commit-config.yaml,renovate.json}",
];

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Certify {
    /// Whether people's pull requests are judged. Left out, they are by the Action and not by the App.
    pub enabled: Option<bool>,
    /// `report` waives all but REFUTED.
    pub mode: CertifyMode,
    /// Globs of paths that need no proof; by default manifests, lock files and CI settings.
    #[schemars(with = "Option<Vec<String>>")]
    pub exempt: Option<Globs>,
    /// For all the commands that judge one change.
    pub time_limit: Span,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CertifyMode {
    /// Only a PROVEN or waived change passes.
    #[default]
    #[serde(alias = "enforce")]
    Require,
    /// Only a REFUTED change fails.
    Report,
}

/// Paths from the repository's root. One that names a directory covers all that is in it.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Globs(GlobSet);

impl Default for Certify {
    fn default() -> Self {
        let time_limit = Span(Duration::from_hours(1));
        Self { enabled: None, mode: CertifyMode::default(), exempt: None, time_limit }
    }
}

impl Certify {
    /// Whether a change to `paths` alone needs no proof, as long as the suite passes.
    pub fn exempts<'a>(&self, mut paths: impl Iterator<Item = &'a str>) -> bool {
        let usual = || Globs::new(EXEMPT).expect("valid globs");
        let Globs(exempt) = self.exempt.clone().unwrap_or_else(usual);
        paths.all(|path| exempt.is_match(path))
    }
}

impl Globs {
    fn new(patterns: &[impl AsRef<str>]) -> Result<Self, globset::Error> {
        let mut globs = GlobSet::builder();
        for pattern in patterns {
            let pattern = pattern.as_ref().trim_start_matches("./").trim_matches('/');
            for glob in [pattern, &format!("{pattern}/**")] {
                globs.add(GlobBuilder::new(glob).literal_separator(true).build()?);
            }
        }
        globs.build().map(Self)
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        Self::new(&patterns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_exempt_only_if_all_its_paths_are() {
        let usual = Certify::default();
        let bump = ["api/package.json", "uv.lock", ".github/workflows/ci.yml", "requirements.txt"];
        assert!(usual.exempts(bump.into_iter()));
        assert!(!usual.exempts(["package.json", "src/lock.js"].into_iter()));

        let own = Certify { exempt: Globs::new(&["./assets/", "*.svg"]).ok(), ..usual };
        assert!(own.exempts(["assets/a/b.png", "logo.svg"].into_iter()));
        assert!(!own.exempts(["package.json"].into_iter()));
    }
}
