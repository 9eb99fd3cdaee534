//! The paper's experiment: perspectives, then rounds under each condition.

mod call;
mod calls_made;
mod condition;
mod config;
mod design;
mod episode;
mod grid;
mod inputs;
mod judge;
mod keys;
mod play;
mod played;
mod program_rounds;
mod prompts;
mod questions;
mod rating;
mod reply;
mod results;
mod rounds;
mod scenario;
mod selection;
pub mod sheet;
mod status;
mod supplied;
mod sweep;

pub use config::{read, write_starter};
pub use results::stored_report::read_report;
