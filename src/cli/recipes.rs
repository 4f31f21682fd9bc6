//! `mini-ork validate`, `recipes` and `schema`

use std::path::{Path, PathBuf};

use anyhow::Result;
use console::style;
use serde::Serialize;
use serde_json::json;

use super::choices::one_of;
use super::records::PlaceArgs;
use super::terminal::{self, table, warn_of};
use crate::config::{Environment, Home, RepoSettings, yaml};
use crate::door::exit::Exit;
use crate::engine::Catalog;
use crate::recipe::{Bundle, CLASS_FILE, Class, Faults, Origin, Recipe, Schema, WORKFLOW_FILE};
use crate::text::{count, printable};
use crate::workspace::Checkout;
use crate::workspace::entries;

#[derive(clap::Args)]
pub struct Validate {
    /// A recipe's directory or name, or a directory of recipes [default: all recipes and task
    /// classes, and the repository's settings, as they are on disk]
    #[arg(value_name = "RECIPE_DIR")]
    recipes: Vec<PathBuf>,
    #[command(flatten)]
    place: PlaceArgs,
}

#[derive(clap::Args)]
pub struct Describe {
    /// The file that the schema is for; `settings` is .github/mini-ork.yml
    #[arg(value_parser = one_of::<Schema>())]
    file: Schema,
}

#[derive(Serialize)]
struct Checked {
    name: String,
    #[serde(flatten)]
    faults: Faults,
}

pub fn validate(args: &Validate, env: &Environment) -> Result<Exit> {
    let (checkout, home) = args.place.locate(env)?;
    let catalog = catalog(checkout.as_ref(), &home)?;
    let mut checked = Vec::new();
    let mut named = args.recipes.clone();
    if named.is_empty() {
        named.extend(
            checkout
                .iter()
                .map(|checkout| checkout.root().join(".mini-ork/recipes"))
                .chain([home.recipes()]),
        );
        named.retain(|dir| entries(dir).any(|entry| entry.is_dir()));
        named.dedup();
        checked.extend(
            Bundle::built_in_names()
                .filter_map(Bundle::built_in)
                .map(|bundle| check(&bundle, None, &catalog)),
        );
        checked.push(check_file("task classes", |warnings| catalog.operator_classes(warnings)));
        checked.extend(checkout.iter().filter_map(check_settings));
    }
    for path in named {
        let dirs: Vec<_> =
            entries(&path).filter(|dir| !is_recipe(&path) && is_recipe(dir)).collect();
        if !path.exists() && !path.to_string_lossy().contains('/') {
            let (name, origin) = catalog.find(&path.to_string_lossy())?;
            checked.push(check(&catalog.bundle(&name, &origin)?, None, &catalog));
            continue;
        }
        let own = if path.is_file() {
            path.parent().filter(|dir| dir.is_dir()).unwrap_or(Path::new("."))
        } else {
            &path
        };
        for dir in if dirs.is_empty() { vec![own.to_owned()] } else { dirs } {
            checked.push(check(&Bundle::read(&dir)?, Some(&dir), &catalog));
        }
    }

    for Faults { errors, warnings } in checked.iter().map(|it| &it.faults) {
        warn_of(warnings);
        for error in errors {
            terminal::say(&format!("{} {}", style("error:").for_stderr().red(), printable(error)));
        }
    }
    let is_valid = checked.iter().all(|it| it.faults.errors.is_empty());
    args.place.print(&json!({"valid": is_valid, "checked": checked}), || {
        let line =
            |Checked { name, faults }: &Checked| match (faults.errors.len(), faults.warnings.len())
            {
                (0, 0) => format!("{name}: valid"),
                (0, warnings) => format!("{name}: valid, with {}", count(warnings, "warning")),
                (errors, _) => format!("{name}: {}", count(errors, "error")),
            };
        Ok(printable(&checked.iter().map(line).collect::<Vec<_>>().join("\n")))
    })?;
    Ok(if is_valid { Exit::Done } else { Exit::BadInput })
}

fn is_recipe(dir: &Path) -> bool {
    let mut names = [CLASS_FILE, WORKFLOW_FILE].into_iter().flat_map(yaml::spellings);
    names.any(|name| dir.join(name).exists())
}

fn check(bundle: &Bundle, dir: Option<&Path>, catalog: &Catalog<'_>) -> Checked {
    let (recipe, mut faults) = Recipe::validate(bundle);
    let origin =
        dir.and_then(|dir| dir.canonicalize().ok()).map_or(Origin::Home, Origin::Directory);
    for (recipe, child) in
        recipe.iter().flat_map(|recipe| recipe.children().map(move |child| (recipe, child)))
    {
        let fault = catalog.choose_child("", child, recipe, &origin).err();
        faults
            .errors
            .extend(fault.map(|fault| format!("{}/{WORKFLOW_FILE}: {fault}", bundle.place)));
    }
    faults.errors.dedup();
    Checked { name: bundle.place.clone(), faults }
}

fn check_settings(checkout: &Checkout) -> Option<Checked> {
    let path = RepoSettings::PATHS.into_iter().find(|path| checkout.root().join(path).exists())?;
    let text = std::fs::read_to_string(checkout.root().join(path));
    Some(check_file(path, |warnings| RepoSettings::parse(path, &text?, warnings)))
}

fn check_file<T>(name: &str, read: impl FnOnce(&mut Vec<String>) -> Result<T>) -> Checked {
    let mut faults = Faults::default();
    faults.errors.extend(read(&mut faults.warnings).err().map(|error| format!("{error:#}")));
    Checked { name: name.to_owned(), faults }
}

pub fn list(place: &PlaceArgs, env: &Environment) -> Result<Exit> {
    let (checkout, home) = place.locate(env)?;
    let catalog = catalog(checkout.as_ref(), &home)?;
    let describe = |(name, origin): (String, Origin)| {
        let read = |bundle| Class::read(&bundle, CLASS_FILE, Some(&name), &mut Vec::new());
        let description = match catalog.bundle(&name, &origin).and_then(read) {
            Ok(class) => class.description.unwrap_or_default(),
            Err(_) => format!("It cannot be read; `mini-ork validate {name}` says why."),
        };
        let origin = match origin {
            Origin::BuiltIn => "built in",
            Origin::Repository => "repository",
            _ => "run home",
        };
        [name, origin.to_owned(), description.trim().to_owned()]
    };
    let rows: Vec<_> = catalog.entries().into_iter().map(describe).collect();
    let objects = rows.iter().map(|[name, origin, description]| json!({"name": name, "origin": origin, "description": description}));
    place.print(&json!({"recipes": objects.collect::<Vec<_>>()}), || {
        Ok(table(["RECIPE", "FROM", "DESCRIPTION"], rows))
    })?;
    Ok(Exit::Done)
}

pub fn schema(args: &Describe) -> Result<Exit> {
    terminal::print(&serde_json::to_string_pretty(&args.file.generate())?)?;
    Ok(Exit::Done)
}

/// A repository with no commit has no recipes of its own yet.
fn catalog<'a>(checkout: Option<&'a Checkout>, home: &'a Home) -> Result<Catalog<'a>> {
    match checkout.and_then(|checkout| Some((checkout.repo(), checkout.resolve("HEAD").ok()?))) {
        Some((repo, head)) => Catalog::new(home, repo, head),
        None => Ok(Catalog::without_repository(home)),
    }
}
