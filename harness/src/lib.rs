//! Do several LLM agents give more varied answers than one agent with the same prompts?
//!
//! [`Experiment`] runs a config as `divlab experiment` does, and gives its [`Results`] as values. It prints nothing,
//! installs no signal handler and never exits the process. A model can be your own [`Backend`];
//! `harness/examples/own_backend.rs` shows one. [`Scoring`] does the same for `divlab score`. For the Vendi Score or
//! the embedder alone, use the crates `vendi` and `divlab-embed`.
//!
//! ```no_run
//! #[derive(serde::Deserialize)]
//! struct Point {
//!     condition: String,
//!     mean: f64,
//! }
//!
//! # async fn example() -> Result<(), divlab::Error> {
//! let results = divlab::Experiment::new("configs/quick.toml").run().await?;
//! for point in results.rows::<Point>("summary.csv")? {
//!     println!("{}: {:.2}", point.condition, point.mean);
//! }
//! # Ok(()) }
//! ```
//!
//! [`run`](fn@run) is the whole command line:
//!
//! ```
//! assert_eq!(divlab::run(["divlab", "--version"]), std::process::ExitCode::SUCCESS);
//! ```

mod analysis;
mod api;
mod cli;
mod config;
mod embedding;
mod error;
mod events;
mod files;
mod input;
mod models;
mod registry;
mod run;
mod scenarios;
mod score;
mod stop;
mod study;
mod sync;
mod text;

// The traits of a scenario are not public, so the toy that tries them is compiled in here.
#[cfg(test)]
#[path = "../tests/toy_scenario.rs"]
mod toy_scenario;

pub use api::{
    Backend, BackendError, Error, Experiment, Message, Reply, Request, Results, Role, Scores, Scoring, Selection,
    Stopped, Table,
};
pub use cli::run;
pub use events::{Event, Task};
