//! The embedded chat model: a Llama, Qwen2, Qwen3 or SmolLM3 checkpoint, run through candle and
//! held to each request's JSON schema.
//!
//! ```no_run
//! use divlab_local::LocalBackend;
//! use divlab_runtime::{Device, ModelFiles, Precision, ops::Compute};
//!
//! let compute = Compute::new(Device::Auto, Precision::F32)?;
//! let files = ModelFiles::open("HuggingFaceTB/SmolLM2-135M-Instruct", None, None)?;
//! let backend: Box<dyn divlab_llm::Backend> = Box::new(LocalBackend::new(files, compute, 1 << 30)?);
//! # Ok::<(), divlab_runtime::Error>(())
//! ```
//!
//! This crate serves the `divlab` program, and its API may change in any release.

mod decoder;
mod engine;
mod grammar;
mod memory;
mod prefixes;
mod sampler;
mod sequence;
mod template;

use std::sync::mpsc;

pub use decoder::{Decoder, Piece};
use divlab_llm::{Backend, Failure, Kind, Reply, Request};
use divlab_runtime::ops::Compute;
use divlab_runtime::{Error, ModelFiles};
pub use engine::GPU_STEP_TOKENS;
use engine::{Engine, Job};
use futures::future::BoxFuture;
pub use memory::{Memory, TooLarge};
pub use sampler::check_sampling;
use tokio::sync::oneshot;

/// A [`Backend`] that runs the model on a thread of its own, and batches the requests in flight.
pub struct LocalBackend {
    jobs: mpsc::Sender<Job>,
    cached_tokens: usize,
}

impl LocalBackend {
    /// Checks that the model is one that can be run. Its weights are fetched at the first request, and
    /// freed when the backend is dropped. Recent prompts are kept for reuse in up to `prompt_cache_bytes`.
    pub fn new(files: ModelFiles, compute: Compute, prompt_cache_bytes: usize) -> Result<Self, Error> {
        let engine = Engine::new(files, compute, prompt_cache_bytes)?;
        let (jobs, queue) = mpsc::channel::<Job>();
        let cached_tokens = engine.memory.capacity().unwrap_or_default().cached_tokens;
        std::thread::spawn(move || engine.serve(&queue));
        Ok(Self { jobs, cached_tokens })
    }

    /// About how many tokens of recent prompts it can keep.
    pub fn cached_tokens(&self) -> usize {
        self.cached_tokens
    }
}

impl Backend for LocalBackend {
    fn complete<'a>(&'a self, request: &'a Request, seed: u32) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            let (reply, answer) = oneshot::channel();
            // If the thread is gone, the job is dropped and the wait below says so.
            drop(self.jobs.send(Job { request: request.clone(), seed, reply }));
            answer.await.map_err(|_| broken("the embedded model crashed"))?
        })
    }
}

/// A failure that the next request would meet too.
fn broken(reason: impl std::fmt::Display) -> Failure {
    Failure::new(Kind::Model, reason.to_string())
}
