//! The recipes that a run can follow: the repository's, then the run home's, then the built-in ones.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::config::{Home, Warning};
use crate::fault::bad_input;
use crate::recipe::{Bundle, CLASS_FILE, Class, Origin, Recipe, Selection, Terms, classify};
use crate::store::{Run, RunDir};
use crate::workspace::{CommitId, Repo, TreeId, remove_all};

const REPOSITORY_DIR: &str = ".mini-ork/recipes";
const OPERATOR_CLASSES: &str = "task_classes";

pub struct Catalog<'a> {
    home: &'a Home,
    /// With the tree of its base branch.
    repository: Option<(&'a Repo, TreeId)>,
    /// Of the repository's recipes, as `<recipe>/<path>`, with their sizes. A link has none.
    files: Vec<(String, Option<u64>)>,
}

impl<'a> Catalog<'a> {
    /// `commit` must be the base, never the change.
    pub fn new(home: &'a Home, repo: &'a Repo, commit: CommitId) -> Result<Self> {
        let tree = repo.tree_of(commit)?;
        Ok(Self {
            home,
            repository: Some((repo, tree)),
            files: repo.files_in(tree, REPOSITORY_DIR)?,
        })
    }

    pub fn without_repository(home: &'a Home) -> Self {
        Self { home, repository: None, files: Vec::new() }
    }

    /// Every recipe's name, with the origin that wins.
    pub fn entries(&self) -> Vec<(String, Origin)> {
        let in_home = fs::read_dir(self.home.recipes()).into_iter().flatten().flatten();
        let names: BTreeSet<_> = (self.files.iter())
            .filter_map(|(path, _)| Some(path.split_once('/')?.0.to_owned()))
            .chain(in_home.filter_map(|entry| entry.file_name().into_string().ok()))
            .chain(Bundle::built_in_names().map(str::to_owned))
            .collect();
        names
            .into_iter()
            .filter_map(|name| self.origin_of(&name).map(|origin| (name, origin)))
            .collect()
    }

    /// Classifies `kickoff`, and loads the recipe that it matches or that is `forced`.
    pub fn choose(
        &self,
        kickoff: &str,
        forced: Option<&str>,
        warnings: &mut Vec<Warning>,
    ) -> Result<(Recipe, Selection)> {
        let forced = forced.map(|name| self.find(name)).transpose()?;
        self.select(kickoff, forced, warnings)
    }

    /// The same for the recipe in `dir`, which only the operator can name.
    pub fn choose_directory(
        &self,
        kickoff: &str,
        dir: &Path,
        warnings: &mut Vec<Warning>,
    ) -> Result<(Recipe, Selection)> {
        let dir = dir
            .canonicalize()
            .map_err(|error| bad_input!("cannot read {}: {error}", dir.display()))?;
        let name = dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
        self.select(kickoff, Some((name, Origin::Directory(dir))), warnings)
    }

    /// The recipe that a subgraph of `parent` names: within it, beside its directory, or as any other.
    pub fn choose_child(
        &self,
        kickoff: &str,
        name: &str,
        parent: &Recipe,
        origin: &Origin,
    ) -> Result<(Recipe, Selection)> {
        if let Some(dir) = name.strip_prefix("./") {
            let (name, bundle) = (format!("{}/{dir}", parent.name), parent.bundle.within(dir)?);
            let selection =
                Selection { origin: Origin::Within(origin.clone().into()), ..Selection::default() };
            return Ok((
                Recipe::load(&name, &bundle, &selection.terms, &mut Vec::new())?,
                selection,
            ));
        }
        let sibling = match origin {
            Origin::Directory(dir) if is_plain(name) => Some(dir.with_file_name(name)),
            _ => None,
        };
        match sibling.filter(|dir| dir.is_dir()) {
            Some(dir) => self.choose_directory(kickoff, &dir, &mut Vec::new()),
            None => self.choose(kickoff, Some(name), &mut Vec::new()),
        }
    }

    /// A class's name, with its underscores, finds its recipe too.
    pub fn find(&self, name: &str) -> Result<(String, Origin)> {
        let spellings = [name.to_owned(), name.replace('_', "-")];
        let found = spellings
            .into_iter()
            .find_map(|name| self.origin_of(&name).map(|origin| (name, origin)));
        found.ok_or_else(|| {
            let names: Vec<_> = self.entries().into_iter().map(|(name, _)| name).collect();
            bad_input!("there is no recipe `{name}`; choose from: {}", names.join(", "))
        })
    }

    pub fn bundle(&self, name: &str, origin: &Origin) -> Result<Bundle> {
        match origin {
            Origin::Directory(dir) => Bundle::read(dir),
            Origin::Within(outer) => {
                let (recipe, dir) =
                    name.rsplit_once('/').context("a recipe within another needs its name")?;
                self.bundle(recipe, outer)?.within(dir)
            }
            Origin::Home => Bundle::read(&self.home.recipes().join(name)),
            Origin::BuiltIn => Bundle::built_in(name)
                .ok_or_else(|| bad_input!("there is no built-in recipe `{name}`")),
            Origin::Repository => {
                let (repo, tree) = self.repository.context("there is no repository")?;
                let place = format!("{REPOSITORY_DIR}/{name}");
                if let Some((link, _)) = self.files_of(name).find(|(_, bytes)| bytes.is_none()) {
                    return Err(Bundle::has_link(&format!("{place}/{link}")));
                }
                if self.files_of(name).filter_map(|(_, bytes)| bytes).sum::<u64>()
                    > Bundle::MAX_BYTES
                {
                    return Err(Bundle::too_large(&place));
                }
                let read = |(path, _): (&str, _)| {
                    Ok((
                        path.to_owned(),
                        repo.read(tree, &format!("{place}/{path}"))?.unwrap_or_default(),
                    ))
                };
                Ok(Bundle::new(&place, self.files_of(name).map(read).collect::<Result<Vec<_>>>()?))
            }
        }
    }

    /// The operator's class for a recipe decides what matches it, if it says.
    fn select(
        &self,
        kickoff: &str,
        forced: Option<(String, Origin)>,
        warnings: &mut Vec<Warning>,
    ) -> Result<(Recipe, Selection)> {
        let mut classes = self.operator_classes(warnings)?;
        for (name, origin) in self.entries() {
            if classes.iter().any(|class| class.recipe == name && class.has_matches()) {
                continue;
            }
            // Its own warnings are for when it is chosen.
            let read = |bundle| Class::read(&bundle, CLASS_FILE, Some(&name), &mut Vec::new());
            match self.bundle(&name, &origin).and_then(read) {
                Ok(class) => classes.push(Class { terms: Terms::default(), ..class }),
                Err(error) if forced.is_none() => {
                    warnings.push(format!("passing over the recipe {name}: {error}"));
                }
                Err(_) => {}
            }
        }
        let (name, classification) =
            classify(&classes, kickoff, forced.as_ref().map(|(name, _)| name.as_str()));
        let (name, origin) = forced.map_or_else(|| self.find(&name), Ok)?;
        let own = classes.iter().filter(|class| class.recipe == name);
        let terms = own.fold(Terms::default(), |terms, class| terms.and(&class.terms));
        let recipe = Recipe::load(&name, &self.bundle(&name, &origin)?, &terms, warnings)?;
        Ok((recipe, Selection { origin, terms, classification, edition: None }))
    }

    /// One that cannot be read is an error, since it may be what asks for a human gate.
    pub fn operator_classes(&self, warnings: &mut Vec<Warning>) -> Result<Vec<Class>> {
        let dir = self.home.config().join(OPERATOR_CLASSES);
        if !dir.is_dir() {
            return Ok(Vec::new());
        }
        let (bundle, mut classes) = (Bundle::read(&dir)?, Vec::new());
        let is_yaml = |path: &&str| matches!(path.rsplit('.').next(), Some("yaml" | "yml"));
        for path in bundle.files().map(|(path, _)| path).filter(is_yaml) {
            let class = Class::read(&bundle, path, None, warnings)?;
            match self.find(&class.recipe) {
                Ok((recipe, _)) => classes.push(Class { recipe, ..class }),
                Err(unknown) => {
                    warnings.push(format!("{}/{path} has no effect: {unknown}", bundle.place));
                }
            }
        }
        Ok(classes)
    }

    fn origin_of(&self, name: &str) -> Option<Origin> {
        if !is_plain(name) {
            None
        } else if self.files_of(name).next().is_some() {
            Some(Origin::Repository)
        } else if self.home.recipes().join(name).is_dir() {
            Some(Origin::Home)
        } else {
            Bundle::built_in_names().any(|known| known == name).then_some(Origin::BuiltIn)
        }
    }

    fn files_of(&self, name: &str) -> impl Iterator<Item = (&str, Option<u64>)> {
        self.files.iter().filter_map(move |(path, bytes)| {
            Some((path.strip_prefix(name)?.strip_prefix('/')?, *bytes))
        })
    }
}

/// A label can name a recipe, so a name must not lead anywhere else.
fn is_plain(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && !name.contains('/') && name != Recipe::CERTIFY
}

/// The copy that the run keeps, so that neither an edit nor an upgrade changes a run under way. On
/// a machine that has no whole copy, it is made from the recipe's origin.
pub fn recipe_of(run: &Run, home: &Home, repo: &Repo) -> Result<Recipe> {
    if run.recipe == Recipe::CERTIFY {
        return Recipe::certify();
    }
    let (dir, selection) = (RunDir::of(home, &run.id), &run.request.selection);
    let seal = fs::read_to_string(dir.recipe().with_extension("sha256")).ok();
    let kept = seal.and_then(|seal| {
        Bundle::read(&dir.recipe()).ok().filter(|kept| kept.digest(|_| true) == seal)
    });
    let bundle = if let Some(kept) = kept {
        kept
    } else {
        let bundle = Catalog::new(home, repo, run.request.settings_from)?
            .bundle(&run.recipe, &selection.origin)?;
        let bundle = selection.amend(bundle)?;
        keep_recipe(&dir, &bundle)?;
        bundle
    };
    Recipe::load(&run.recipe, &bundle, &selection.terms, &mut Vec::new())
}

/// Makes `bundle` the recipe that the run follows from now on.
pub fn keep_recipe(dir: &RunDir, bundle: &Bundle) -> Result<()> {
    let copy = dir.recipe();
    let write = || -> std::io::Result<()> {
        remove_all(&copy)?;
        for (path, content) in bundle.files() {
            let file = copy.join(path);
            file.parent().map(fs::create_dir_all).transpose()?;
            fs::write(&file, content)?;
            if content.starts_with(b"#!") {
                fs::set_permissions(file, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
            }
        }
        fs::write(copy.with_extension("sha256"), bundle.digest(|_| true))
    };
    write().with_context(|| format!("copying the recipe to {}", copy.display()))
}
