//! Where a model runs, and in what number format.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::Error;

/// Where to run a model. `Cuda` and `Metal` need the cargo features of those names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Device {
    /// A GPU, if the build supports one and the machine has it; otherwise the CPU.
    #[default]
    Auto,
    /// Every core.
    Cpu,
    /// The first NVIDIA GPU.
    Cuda,
    /// The Apple GPU.
    Metal,
}

impl Device {
    /// Fails if this build cannot run on the device, without touching it.
    fn check_build(self) -> Result<(), Error> {
        match self {
            Self::Cuda if !cfg!(feature = "cuda") => Err(Error::MissingFeature { feature: "cuda" }),
            Self::Metal if !cfg!(feature = "metal") => Err(Error::MissingFeature { feature: "metal" }),
            _ => Ok(()),
        }
    }

    /// The GPU that this build supports, if it supports one.
    pub(crate) fn gpu() -> Option<Self> {
        [Self::Cuda, Self::Metal].into_iter().find(|gpu| gpu.check_build().is_ok())
    }

    /// Why `Auto` runs on the CPU although this build supports a GPU.
    pub fn gpu_failure(self) -> Option<Error> {
        Self::gpu().filter(|_| self == Self::Auto)?.open().err()
    }

    #[doc(hidden)]
    pub fn open(self) -> Result<candle_core::Device, Error> {
        // Opening a GPU is slow, so it is done once. By default each thread would have a stream of its own, and work handed
        // between threads would be unordered.
        static CUDA: LazyLock<candle_core::Result<candle_core::Device>> =
            LazyLock::new(|| candle_core::Device::new_cuda_with_stream(0));
        self.check_build()?;
        let unavailable =
            |device, error: &candle_core::Error| Error::DeviceUnavailable { device, reason: error.to_string() };
        match self {
            Self::Auto => Ok(Self::gpu().and_then(|gpu| gpu.open().ok()).unwrap_or(candle_core::Device::Cpu)),
            Self::Cpu => Ok(candle_core::Device::Cpu),
            Self::Cuda => CUDA.as_ref().cloned().map_err(|error| unavailable("cuda", error)),
            Self::Metal => candle_core::Device::new_metal(0).map_err(|error| unavailable("metal", &error)),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda),
            "metal" => Ok(Self::Metal),
            _ => Err(Error::UnknownDevice { name: name.to_owned() }),
        }
    }
}

/// The number format that a model computes in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// Exact, on any device.
    #[default]
    F32,
    /// Dense layers in 8 bits, with a scale for every 32 or 128 values, and the rest in f32. CPU only.
    Int8,
    /// Half precision. GPU only.
    F16,
    /// Half precision with f32's range. GPU only.
    Bf16,
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let known = [Self::F32, Self::Int8, Self::F16, Self::Bf16].into_iter().find(|known| known.to_string() == name);
        known.ok_or_else(|| Error::UnknownPrecision { name: name.to_owned() })
    }
}
