//! Conversations with the real service, over the stand-ins for GitHub and the model.

mod approval;
mod faults;
mod intake;
mod main_job;
mod merging;
mod postgres;
mod upstream;
