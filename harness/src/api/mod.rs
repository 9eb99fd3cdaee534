//! The public Rust API. Every name here is kept in later releases, so it wraps the inner types and exposes none.

mod backend;
mod experiment;
mod results;
mod scoring;
mod table;

pub use backend::{Backend, BackendError, Message, Reply, Request, Role};
pub use experiment::Experiment;
pub use results::{Error, Results, Stopped};
pub use scoring::{Scores, Scoring, Selection};
pub use table::Table;
use tokio::runtime::Handle;

use crate::stop::StopSwitch;

struct StopOnDrop(StopSwitch);

/// Does `work` on a thread that may block. If the future is dropped, `stop` tells the work to end.
async fn in_background<T: Send + 'static>(
    stop: StopSwitch,
    work: impl AsyncFnOnce() -> crate::error::Result<T> + Send + 'static,
) -> Result<T, Error> {
    let runtime = Handle::try_current().map_err(|error| Error::Failure(error.to_string()))?;
    let _stop = StopOnDrop(stop);
    let done = tokio::task::spawn_blocking(move || runtime.block_on(work())).await;
    Ok(done.map_err(|error| Error::Failure(error.to_string()))??)
}

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.request();
    }
}
