//! What a file is for, judged by its path alone.

use crate::text::patterns;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Source,
    /// Tests, their helpers, data and snapshots.
    Test,
    /// What decides how tests are found, run and reported.
    Harness,
    /// Names dependencies, and may hold some of the harness.
    Manifest,
    Lock,
    Prose,
}

patterns! {
    HARNESS = r"(?x) (^|/) (
          conftest\.py | \.?pytest\.(ini|toml) | tox\.ini | noxfile\.py | \.coveragerc
        | (site|user)customize\.py | (jest|vitest)[.-](config|setup|workspace)[^/]*
        | (vite|ava|babel|karma)\.conf(ig)?\.[^/]+ | node\.config\.json | setupTests\.[^/]+ | mocha\.opts
        | \.(mocharc|taprc|nycrc|c8rc|babelrc|npmrc|yarnrc|rspec)[^/]* | phpunit\.xml[^/]*
        | \.cargo/config(\.toml)? | \.config/nextest\.toml | node_modules/.*
        | (GNUm|M|m)akefile | [Jj]ustfile | run[_-]?tests?(\.[^/]+)?
        ) $ | ^(src/)?(_?pytest|unittest)(\.py$|/)";
    TEST = r"(?x)
          (^|/) ( ([^/]+[_-]|unit)?tests? | test[_-]?(data|utils?|helpers?|cases|suite)
                | __(tests|snapshots|mocks|fixtures)__ | specs? | e2e | fixtures | golden ) /
        | (^|/) ( tests?([_.-][^/]*)? | [^/]+([_.-]tests?|[.-]spec) | [^/]+[a-z]Tests? ) \.[^/.]+ $
        | _spec\.(rb|lua|[jt]s) $ | \.(snap|snapshot|ambr|golden|bats|t) $";
    MANIFEST = r"(?x) (^|/) ( package\.json | pnpm-workspace\.yaml | pyproject\.toml
        | setup\.(cfg|py) | Pipfile | [^/]*requirements[^/]*\.(txt|in) | requirements/[^/]+
        | Cargo\.toml | go\.(mod|work) ) $";
    LOCK = r"(\.lock|-lock\.(json|yaml)|npm-shrinkwrap\.json|go(\.work)?\.sum)$";
    /// Text that a program may load, whatever it looks like.
    EMBEDDED = r"(^|/)(src|templates|prompts)/(.*/)?[^A-Z/][^/]*$";
    PROSE = r"(?x) \.(md|markdown|rst|adoc) $ | (^|/)docs?/.*\.(txt|png|jpe?g|gif|svg) $
        | (^|/) (README|LICEN[CS]E|COPYING|NOTICE|AUTHORS|CONTRIBUT|CHANGE|HISTORY|NEWS)
          [A-Z0-9_-]* (\.txt)? $";
}

impl Role {
    pub fn of(path: &str) -> Self {
        let roles = [
            (&HARNESS, Self::Harness),
            // Before manifests, because a sample project among the tests' data is not ours.
            (&TEST, Self::Test),
            (&MANIFEST, Self::Manifest),
            (&LOCK, Self::Lock),
            (&EMBEDDED, Self::Source),
            (&PROSE, Self::Prose),
        ];
        let is_requirements = path.contains("requirements") && MANIFEST.is_match(path);
        let role = roles.into_iter().find(|(paths, _)| paths.is_match(path));
        if is_requirements { Self::Manifest } else { role.map_or(Self::Source, |(_, role)| role) }
    }

    pub fn is_test_side(self) -> bool {
        matches!(self, Self::Test | Self::Harness)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_tells_what_a_file_is_for() {
        let examples = [
            (Role::Source, "contest.py src/attest.rs lib/latest/a.js src/prompts/plan.md run.sh"),
            (Role::Test, "test_a.py a_test.go src/a.spec.ts tests/a.md src/tests.rs FooTest.java"),
            (Role::Test, "test.js pkg/testdata/go.mod src/__snapshots__/a.snap"),
            (
                Role::Harness,
                "tests/conftest.py .cargo/config.toml jest.config.js pytest.py Makefile",
            ),
            (Role::Manifest, "package.json api/Cargo.toml test-requirements.txt"),
            (Role::Lock, "uv.lock package-lock.json go.sum"),
            (Role::Prose, "README CHANGES.rst docs/guide.txt src/README.md LICENSE-MIT"),
        ];
        for (role, paths) in examples {
            for path in paths.split(' ') {
                assert_eq!(Role::of(path), role, "{path}");
            }
        }
    }
}
