//! The layers that both models are built from. All take and give tensors of (tokens, width).
//!
//! Each has two forms. On the CPU it runs one of our kernels. On a GPU it runs candle's own operations,
//! and that form is also the plain twin that the kernel is tested against.

mod attention;
mod cache;
mod causal;
#[cfg(feature = "cuda")]
mod fused;
mod linear;
mod page_pool;
mod plain_attention;
mod rows;
#[cfg(test)]
mod tests;

pub use attention::{EncoderAttention, TextBatch};
pub use cache::{KvCache, Page};
use candle_core::{DType, Device, Result, Storage, Tensor, bail};
pub use causal::{CausalAttention, Heads, Step};
pub use linear::Linear;
pub use rows::Norm;

use crate::Precision;
use crate::kernels::{BLOCK, Isa};

/// Where, and in what precision, a model's layers run.
#[derive(Debug, Clone)]
pub struct Compute {
    device: Device,
    precision: Precision,
    /// `None` runs candle's own operations.
    kernels: Option<Isa>,
    /// How many 8-bit blocks may share a scale.
    span: usize,
}

impl Compute {
    /// Fails if the device cannot run in that precision.
    pub fn new(device: crate::Device, precision: Precision) -> std::result::Result<Self, crate::Error> {
        let device = device.open()?;
        match (precision, device.is_cpu()) {
            (Precision::Int8, false) => Err(crate::Error::WrongPrecision { precision, needs: "the CPU" }),
            (Precision::F16 | Precision::Bf16, true) => Err(crate::Error::WrongPrecision { precision, needs: "a GPU" }),
            (_, is_cpu) => Ok(Self { device, precision, kernels: is_cpu.then(Isa::best).transpose()?, span: 1 }),
        }
    }

    /// The operations of a GPU, on the CPU, so that they can be tested without one.
    pub fn plain() -> Self {
        Self { device: Device::Cpu, precision: Precision::F32, kernels: None, span: 1 }
    }

    /// Lets 8-bit layers share each scale among more values, which is faster. It suits encoders, whose outliers are
    /// milder than a language model's.
    pub fn with_fewer_scales(self) -> Self {
        Self { span: 4, ..self }
    }

    /// Whether it runs candle's own operations, as on a GPU.
    pub fn is_plain(&self) -> bool {
        self.kernels.is_none()
    }

    /// The device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The memory that each weight of a dense layer takes.
    pub fn bytes_per_weight(&self) -> f64 {
        match self.precision {
            Precision::Int8 => 1.0 + size_of::<f32>() as f64 / BLOCK as f64,
            _ => self.dtype().size_in_bytes() as f64,
        }
    }

    /// The type of the tensors between layers.
    pub fn dtype(&self) -> DType {
        match self.precision {
            Precision::F32 | Precision::Int8 => DType::F32,
            Precision::F16 => DType::F16,
            Precision::Bf16 => DType::BF16,
        }
    }
}

/// Whether a smaller batch might succeed. candle has no typed error for this.
pub fn is_out_of_memory(error: &candle_core::Error) -> bool {
    let message = error.to_string().to_lowercase().replace('_', " ");
    ["out of memory", "alloc failed", "failed to create metal resource", "insufficient memory"]
        .iter()
        .any(|phrase| message.contains(phrase))
}

/// The rows of `tensor`, in f32. Metal's readback reports only its last command buffer's error, so this waits for all.
pub fn to_host(tensor: &Tensor) -> Result<Vec<Vec<f32>>> {
    let tensor = tensor.to_dtype(DType::F32)?;
    tensor.device().synchronize()?;
    tensor.to_vec2()
}

/// Lends the values of a tensor on the CPU, row by row.
fn with_values<T>(tensor: &Tensor, read: impl FnOnce(&[f32]) -> Result<T>) -> Result<T> {
    let tensor = tensor.contiguous()?;
    let (storage, layout) = tensor.storage_and_layout();
    let (Storage::Cpu(storage), Some((start, end))) = (&*storage, layout.contiguous_offsets()) else {
        bail!("a kernel was given a tensor that is not on the CPU");
    };
    read(&storage.as_slice()?[start..end])
}

fn from_values(values: Vec<f32>, rows: usize) -> Result<Tensor> {
    Tensor::from_vec(values, (rows, ()), &Device::Cpu)
}
