//! Learns the classifier's weights, and tells cargo of the files that macros embed.

mod learn;
#[path = "../src/recipe/classify/words.rs"]
mod words;

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    for watched in ["migrations", "recipes", "build"] {
        println!("cargo::rerun-if-changed={watched}");
    }
    let weights = learn::weights(Path::new("build/issues"))?;
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("weights.tsv"), weights)?)
}
