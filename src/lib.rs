//! mini-ork
