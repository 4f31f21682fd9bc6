//! Finding where a test is written.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;

use anyhow::Result;

use crate::proof::layout::Role;
use crate::proof::runners::{Runner, TestId};
use crate::proof::syntax::{Definition, Language, Parsed, Text, mentions, words};
use crate::workspace::{Repo, TreeId};

/// Past so many lookups, an index of a file's words costs less than a search of its text for each.
const FEW_LOOKUPS: usize = 30;

#[derive(Debug, Clone)]
pub struct Located {
    pub file: String,
    pub definition: Definition,
    pub text: String,
}

/// Reads each file once.
pub struct Catalog {
    repo: Repo,
    /// Only those in a language that we read.
    paths: HashMap<TreeId, Vec<(String, Role)>>,
    located: HashMap<(TreeId, TestId), Option<Located>>,
    files: HashMap<(TreeId, String), File>,
}

struct File {
    text: Text,
    /// By title. Parsed on first use.
    definitions: Option<HashMap<String, Vec<Definition>>>,
}

impl Catalog {
    pub fn new(repo: &Repo) -> Self {
        let (paths, located, files) = Default::default();
        Self { repo: repo.clone(), paths, located, files }
    }

    pub fn locate(&mut self, tree: TreeId, test: &TestId) -> Result<Option<Located>> {
        let key = (tree, test.clone());
        if let Some(known) = self.located.get(&key) {
            return Ok(known.clone());
        }
        let found = self.search(tree, test)?;
        Ok(self.located.entry(key).or_insert(found).clone())
    }

    fn search(&mut self, tree: TreeId, test: &TestId) -> Result<Option<Located>> {
        if test.name.is_empty() {
            return Ok(None);
        }
        if let Some(found) = self.locate_in(tree, &test.group, test)? {
            return Ok(Some(found));
        }
        for path in self.likely_files(tree, test)? {
            if let Some(found) = self.locate_in(tree, &path, test)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    pub fn locate_in(
        &mut self,
        tree: TreeId,
        path: &str,
        test: &TestId,
    ) -> Result<Option<Located>> {
        let Some(File { text, definitions }) = self.file_with_title(tree, path, test)? else {
            return Ok(None);
        };
        let by_title = definitions.get_or_insert_with(|| {
            let mut by_title = HashMap::<_, Vec<_>>::new();
            for found in Parsed::new(path, text.clone()).iter().flat_map(Parsed::definitions) {
                by_title.entry(found.title.clone()).or_default().push(found);
            }
            by_title
        });
        let namesakes = by_title.get(&test.title().replace('\\', "")).into_iter().flatten();
        // Of several, the one that comes soonest after the name of its class or suite.
        let suite_line = words(test.suite()).last().and_then(|suite| text.first_mention(suite));
        let nearest =
            namesakes.min_by_key(|found| found.lines.start.wrapping_sub(suite_line.unwrap_or(0)));
        Ok(nearest.map(|definition| Located {
            file: path.to_owned(),
            definition: definition.clone(),
            text: text.on(&definition.lines).to_owned(),
        }))
    }

    /// The file at `path`, if it has all the words of the title of `test`.
    fn file_with_title(
        &mut self,
        tree: TreeId,
        path: &str,
        test: &TestId,
    ) -> Result<Option<&mut File>> {
        if Language::of(path).is_none() || path.starts_with(['/', '.']) {
            return Ok(None);
        }
        let is_busy = self.is_busy();
        let file = match self.files.entry((tree, path.to_owned())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let content = self.repo.read_text(tree, path)?.unwrap_or_default();
                new.insert(File { text: content.into(), definitions: None })
            }
        };
        let has = |word| if is_busy { file.text.mentions(word) } else { file.text.contains(word) };
        Ok(words(test.title()).all(has).then_some(file))
    }

    fn is_busy(&self) -> bool {
        self.located.len() > FEW_LOOKUPS
    }

    /// The test's own file first, and then those whose paths have most in common with its name.
    fn likely_files(&mut self, tree: TreeId, test: &TestId) -> Result<Vec<String>> {
        let paths = match self.paths.entry(tree) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let code =
                    self.repo.paths(tree)?.into_iter().filter(|it| Language::of(it).is_some());
                new.insert(code.map(|path| (path.clone(), Role::of(&path))).collect())
            }
        };
        let own = Path::new(&test.project).join(&test.group);
        let is_own = |path: &str| path == test.group || Path::new(path) == own;
        let may_hold = |(path, role): &&(String, Role)| match (test.runner, Language::of(path)) {
            _ if is_own(path) => true,
            (Runner::Rustdoc, _) => false,
            (Runner::Cargo, language) => language == Some(Language::Rust),
            // A class may inherit its tests.
            (Runner::Pytest | Runner::Unittest, _) if !test.name.contains("::") => false,
            _ => role.is_test_side(),
        };
        let mut files: Vec<_> =
            paths.iter().filter(may_hold).map(|(path, _)| path.clone()).collect();
        let name = test.to_string().replace('-', "_");
        files.sort_by_cached_key(|path| {
            let shared =
                words(&path.replace('-', "_")).filter(|word| mentions(&name, word)).count();
            (!is_own(path), std::cmp::Reverse(shared))
        });
        Ok(files)
    }
}
