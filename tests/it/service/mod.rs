//! Conversations with the real service, over the stand-ins for GitHub and the model.

mod approval;
mod commands;
mod disorder;
mod faults;
mod grants;
mod intake;
mod main_job;
mod merge_guards;
mod merging;
mod postgres;
mod real_repositories;
mod recipes;
mod setup;
mod their_pulls;
mod upstream;
