//! The one integration-test binary: each further one would cost a link of its own.

mod action;
mod certify;
mod doctor;
mod engine;
mod fleet;
mod heavy;
mod lanes;
mod layers;
mod learning;
mod manual;
mod pages;
mod proof;
mod query_plans;
mod recipes;
mod releases;
mod run;
mod sandbox;
mod service;
mod store;
mod support;
mod worktree;
