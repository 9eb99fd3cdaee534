//! The flags that choose an embedder, for every command that takes one.

use divlab_embed::{DEFAULT_MODEL, Device, Precision};

#[derive(clap::Args)]
pub struct EmbedderFlags {
    /// A hub id or a folder
    #[arg(long, value_name = "ID", default_value = DEFAULT_MODEL)]
    pub embedder: String,
    /// A commit, branch or tag of the hub's model [default: the cached one, else main]
    #[arg(long, value_name = "REV")]
    pub revision: Option<String>,
    /// Put before each text [default: the model's own prompt, or "query: " for e5 models]
    #[arg(long, value_name = "TEXT")]
    pub prefix: Option<String>,
    /// auto, cpu, cuda or metal
    #[arg(long, default_value = "auto")]
    pub device: Device,
    /// f32; int8, which is faster but not exact (CPU); f16 or bf16 (GPU)
    #[arg(long, default_value = "f32")]
    pub precision: Precision,
}
