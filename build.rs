//! Recipes and migrations are embedded by macros, which cannot tell cargo about new files.

fn main() {
    println!("cargo::rerun-if-changed=migrations");
    println!("cargo::rerun-if-changed=recipes");
}
