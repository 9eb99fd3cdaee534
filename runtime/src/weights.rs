//! Safetensors files, read one tensor at a time. Mapping them would keep the stored copy resident
//! beside the converted one.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;
use candle_core::{DType, Device, Shape, Tensor, bail};
use candle_nn::var_builder::SimpleBackend;
use half::bf16;
use safetensors::tensor::{Dtype, Metadata, TensorInfo};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

pub(crate) struct WeightsFile {
    file: Mutex<File>,
    metadata: Metadata,
    data_start: u64,
}

impl WeightsFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        let damaged = || io::Error::other("it is cut short, or is no safetensors file");
        let mut file = File::open(path)?;
        let mut length = [0; 8];
        file.read_exact(&mut length).map_err(|_| damaged())?;
        let length = u64::from_le_bytes(length);
        if length > MAX_HEADER_BYTES {
            return Err(damaged());
        }
        let mut header = vec![0; length as usize];
        file.read_exact(&mut header).map_err(|_| damaged())?;
        let metadata: Metadata = serde_json::from_slice(&header)?;
        let data_start = 8 + length;
        if file.metadata()?.len() - data_start != metadata.data_len() as u64 {
            return Err(damaged());
        }
        Ok(Self { file: Mutex::new(file), metadata, data_start })
    }

    /// Reads straight into the type that the values are stored in, which saves a copy.
    fn read<T: Pod>(&self, tensor: &TensorInfo) -> io::Result<Vec<T>> {
        let (start, end) = tensor.data_offsets;
        let mut values = bytemuck::zeroed_vec((end - start) / size_of::<T>());
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.data_start + start as u64))?;
        file.read_exact(bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }
}

pub(crate) struct Weights(pub Vec<WeightsFile>);

impl SimpleBackend for Weights {
    fn get(
        &self,
        shape: Shape,
        name: &str,
        _: candle_nn::Init,
        dtype: DType,
        device: &Device,
    ) -> candle_core::Result<Tensor> {
        let tensor = self.get_unchecked(name, dtype, device)?;
        if tensor.shape() != &shape {
            bail!("the tensor {name} has the shape {:?}, but config.json implies {shape:?}", tensor.shape());
        }
        Ok(tensor)
    }

    fn get_unchecked(&self, name: &str, dtype: DType, device: &Device) -> candle_core::Result<Tensor> {
        let Some((weights, info)) = self.0.iter().find_map(|weights| Some((weights, weights.metadata.info(name)?)))
        else {
            bail!("the weights have no tensor {name}");
        };
        let stored = match info.dtype {
            Dtype::F32 => Tensor::from_vec(weights.read::<f32>(info)?, &*info.shape, &Device::Cpu)?,
            Dtype::BF16 => Tensor::from_vec(weights.read::<bf16>(info)?, &*info.shape, &Device::Cpu)?,
            // candle has no signed bytes.
            Dtype::I8 => Tensor::from_iter(weights.read::<i8>(info)?.into_iter().map(f32::from), &Device::Cpu)?
                .reshape(&*info.shape)?,
            other => Tensor::from_raw_buffer(&weights.read(info)?, other.try_into()?, &info.shape, &Device::Cpu)?,
        };
        stored.to_dtype(dtype)?.to_device(device)
    }

    fn contains_tensor(&self, name: &str) -> bool {
        self.0.iter().any(|weights| weights.metadata.info(name).is_some())
    }
}
