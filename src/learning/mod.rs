//! Learning a repository from the evidence of its runs.
//!
//! | Module | Job |
//! |---|---|
//! | `gradients`, `teach` | from a judged run to lessons, and from repeated lessons to patterns |
//! | `fates` | what people did with a patch: rejections, merges and reverts |
//! | `context`, `routing` | which lessons and which provider a run gets |
//! | `listing` | all eight namespaces, for people |
//! | `candidates`, `promotion`, `registry` | amendments to a recipe: proposed, judged and kept |
//!
//! Nothing here runs code or asks a model. The engine does that, and hands over the results.

pub mod candidates;
pub mod context;
pub mod fates;
pub mod gradients;
pub mod listing;
pub mod promotion;
pub mod registry;
pub mod routing;
mod teach;
mod words;

pub use self::teach::{Gradient, Occasion, teach};

/// Seeded chance for the simulations, by the generator that is known as `SplitMix64`.
#[cfg(test)]
struct Dice(u64);

#[cfg(test)]
impl Dice {
    fn throw(&mut self, chance: f64) -> bool {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        f64::from((mixed >> 32) as u32) < chance * f64::from(u32::MAX)
    }
}
