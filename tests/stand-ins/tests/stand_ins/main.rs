//! A stand-in that accepts everything proves nothing, so these tests are mostly about refusals.

mod app;
mod auth;
mod git;
mod model;
mod pulls;
mod rest;
mod webhooks;
