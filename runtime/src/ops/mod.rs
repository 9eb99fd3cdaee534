//! The layers that both models are built from. All take and give tensors of (tokens, width).
//!
//! Each has three forms: our kernels for the CPU, our kernels for NVIDIA's GPUs, and candle's own operations. The last
//! serves other GPUs, and is the plain twin that the kernels are tested against.

mod attention;
mod cache;
mod causal;
mod linear;
mod page_pool;
mod plain_attention;
mod rotation;
mod rows;
#[cfg(test)]
mod tests;

pub use attention::{EncoderAttention, TextBatch};
pub use cache::{KvCache, Page};
use candle_core::{DType, Device, Result, Storage, Tensor, WithDType, bail};
pub use causal::{CausalAttention, Heads, Step};
pub use linear::Linear;
use rayon::prelude::*;
pub use rotation::QueriesAndKeys;
pub use rows::Norm;

use crate::Precision;
use crate::cuda::Gpu;
use crate::kernels::{BLOCK, Isa};

/// Where, and in what precision, a model's layers run.
#[derive(Debug, Clone)]
pub struct Compute {
    device: Device,
    precision: Precision,
    kernels: Kernels,
    is_for_encoder: bool,
}

#[derive(Debug, Clone)]
enum Kernels {
    Cpu(Isa),
    Cuda(Gpu),
    /// candle's own operations.
    Plain,
}

impl Compute {
    /// Fails if the device cannot run in that precision. Left to choose, it takes the CPU for 8 bits.
    pub fn new(device: crate::Device, precision: Precision) -> std::result::Result<Self, crate::Error> {
        let needs_cpu = (device, precision) == (crate::Device::Auto, Precision::Int8);
        let device = if needs_cpu { Device::Cpu } else { device.open()? };
        let kernels = match (precision, device.is_cpu()) {
            (Precision::Int8, false) => return Err(crate::Error::WrongPrecision { precision, needs: "the CPU" }),
            (Precision::F16 | Precision::Bf16, true) => {
                return Err(crate::Error::WrongPrecision { precision, needs: "a GPU" });
            }
            (_, true) => Kernels::Cpu(Isa::best()?),
            (_, false) => Gpu::of(&device)
                .map_err(|error| crate::Error::DeviceUnavailable { device: "cuda", reason: error.to_string() })?
                .map_or(Kernels::Plain, Kernels::Cuda),
        };
        Ok(Self { device, precision, kernels, is_for_encoder: false })
    }

    /// The precision of a chat model that names none: 8 bits where we have vector kernels that make them faster, bf16 on
    /// a GPU that runs our kernels, and f32 elsewhere.
    pub fn fast_precision(device: crate::Device) -> Precision {
        match Self::new(device, Precision::F32).map(|compute| compute.kernels) {
            Ok(Kernels::Cpu(isa)) if isa != Isa::Portable => Precision::Int8,
            Ok(Kernels::Cuda(_)) => Precision::Bf16,
            _ => Precision::F32,
        }
    }

    /// For tests, each way to compute in f32 here: our kernels and candle's operations, on the CPU and on the GPU that
    /// the build supports, if it supports one.
    pub fn each_form() -> std::result::Result<Vec<Self>, crate::Error> {
        let mut forms = Vec::new();
        for device in [crate::Device::Cpu].into_iter().chain(crate::Device::gpu()) {
            let compute = Self::new(device, Precision::F32)?;
            forms.extend([Self { kernels: Kernels::Plain, ..compute.clone() }, compute]);
        }
        Ok(forms)
    }

    /// candle's own operations on the CPU, for tests.
    pub fn plain() -> Self {
        Self { device: Device::Cpu, precision: Precision::F32, kernels: Kernels::Plain, is_for_encoder: false }
    }

    /// Makes dense layers suit an encoder, which has milder outliers than a language model, and reads many tokens at once.
    pub fn for_encoder(self) -> Self {
        Self { is_for_encoder: true, ..self }
    }

    /// Whether it runs our kernels for the CPU. All other forms want large batches, and do not promise the same bits in
    /// every batch.
    pub fn runs_cpu_kernels(&self) -> bool {
        matches!(self.kernels, Kernels::Cpu(_))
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
    fn widened<T: WithDType + Into<f32>>(tensor: &Tensor) -> Result<Vec<Vec<f32>>> {
        let (width, widen) = (tensor.dim(1)?.max(1), |row: &[T]| row.iter().map(|&value| value.into()).collect());
        with_values(tensor, |values| Ok(values.par_chunks(width).map(widen).collect()))
    }
    tensor.device().synchronize()?;
    // Halves are widened on the host, since they take half as long to copy.
    let tensor = tensor.to_device(&Device::Cpu)?;
    match tensor.dtype() {
        DType::F16 => widened::<half::f16>(&tensor),
        DType::BF16 => widened::<half::bf16>(&tensor),
        _ => widened::<f32>(&tensor),
    }
}

/// Lends the values of a tensor on the CPU, row by row.
fn with_values<V: WithDType, T>(tensor: &Tensor, read: impl FnOnce(&[V]) -> Result<T>) -> Result<T> {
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
