//! Recipes that a user wrote, through the real binary.

mod artifacts;
mod children;
mod classify;
mod crashes;
mod delivery;
mod gates;
mod graph;
mod people;
mod resume;
mod scripts;
mod second_chances;
mod tools;
mod validate;

/// An implementer and a verifier that proves its work, followed by `more` top-level keys.
pub fn simple(more: &str) -> String {
    format!(
        "nodes: [{{name: worker, type: implementer}}, {{name: done, type: verifier, verifier_ref: done.sh}}]\n\
         edges: [{{from: worker, to: done}}]\n{more}"
    )
}
