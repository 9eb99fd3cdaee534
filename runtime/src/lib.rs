//! What divlab's embedder and chat model share: a device, the layers that run on it, and a model's files
//! from the Hugging Face hub or a folder.
//!
//! ```
//! use divlab_runtime::Device;
//!
//! let device: Device = "cpu".parse()?;
//! assert!(device.open()?.is_cpu());
//! # Ok::<(), divlab_runtime::Error>(())
//! ```
//!
//! This crate serves divlab's own crates, and its API may change in any release.

mod cuda;
mod device;
mod error;
mod files;
mod gguf;
mod hub;
mod kernels;
pub mod ops;
mod weights;

pub use device::{Device, Precision};
pub use error::Error;
pub use files::ModelFiles;
pub use gguf::Gguf;
pub use hub::{Download, OnDownload};
