//! Compiles and starts kernels, and calls cuBLAS.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::c_void;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use candle_core::cuda_backend::cudarc::cublas::{self, sys::cublasOperation_t, sys::cudaDataType};
use candle_core::cuda_backend::cudarc::driver::result::{device, mem_pool};
use candle_core::cuda_backend::cudarc::driver::{
    CudaFunction, CudaModule, CudaStream, DevicePtr, DriverError, LaunchConfig, PushKernelArg, sys,
};
use candle_core::cuda_backend::cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};
use candle_core::cuda_backend::{CudaStorageSlice, WrapErr};
use candle_core::{DType, Device, Error, Result, Storage, Tensor, bail};

use super::launch::{Argument, Launch, Program};

/// A GPU that can run our kernels.
#[derive(Clone)]
pub(crate) struct Gpu(Arc<Shared>);

struct Shared {
    stream: Arc<CudaStream>,
    blas: Arc<cublas::CudaBlas>,
    capability: (i32, i32),
    programs: Mutex<HashMap<Program, Compiled>>,
}

struct Compiled {
    module: Arc<CudaModule>,
    kernels: HashMap<&'static str, CudaFunction>,
}

impl Gpu {
    /// `None` if `device` is not NVIDIA's, or is older than Ampere.
    ///
    /// The kernels have not run on a real GPU, and so stay off unless `DIVLAB_FUSED_KERNELS` is 1.
    pub fn of(device: &Device) -> Result<Option<Self>> {
        let Device::Cuda(device) = device else { return Ok(None) };
        let stream = device.cuda_stream();
        let capability = stream.context().compute_capability().w()?;
        if capability < (8, 0) || std::env::var_os("DIVLAB_FUSED_KERNELS").is_none_or(|value| value != "1") {
            return Ok(None);
        }
        // SAFETY: all of this device's work goes on its one stream, which keeps it in order.
        unsafe { device.disable_event_tracking() };
        let shared = Shared { stream, blas: device.cublas_handle(), capability, programs: Mutex::default() };
        if let Some(pool) = shared.pool().w()? {
            // By default, freed memory goes back to the system after each step, and is mapped again in the next.
            let (threshold, mut never) = (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
            // SAFETY: the pool is the device's own, and this attribute is a u64.
            unsafe { mem_pool::set_attribute(pool, threshold, (&raw mut never).cast()) }.w()?;
        }
        Ok(Some(Self(Arc::new(shared))))
    }

    /// Whether it multiplies in f16 over ten times as fast as in f32, as the A100, H100 and B200 do. On most others,
    /// that is two to four times.
    pub fn has_fast_halves(&self) -> bool {
        matches!(self.0.capability, (8..=10, 0))
    }

    /// # Safety
    ///
    /// The arguments are the kernel's, in number and type, and it stays within their tensors.
    pub(super) unsafe fn launch(&self, launch: Launch) -> Result<()> {
        let Launch { program, kernel, blocks, threads, arguments } = launch;
        let mut inputs = Vec::new();
        let word = |argument: &Argument| match *argument {
            Argument::In(None) => Ok(0),
            Argument::In(Some(tensor)) => self.address(inputs.push_mut(whole(tensor)?)),
            Argument::Out(tensor) => self.address(tensor),
            Argument::Index(index) => Ok(index as u64),
            // A kernel reads only the first four bytes, and CUDA's hosts are little-endian.
            Argument::Float(value) => Ok(value.to_bits().into()),
        };
        let words = arguments.iter().map(word).collect::<Result<Vec<u64>>>()?;
        let function = self.function(program, kernel)?;
        let mut call = self.0.stream.launch_builder(&function);
        words.iter().fold(&mut call, |call, word| call.arg(word));
        let ([across, down], [x, y, z]) = (blocks.map(|count| count as u32), threads.map(|count| count as u32));
        // SAFETY: the caller vouches for the arguments. Memory is freed in the stream's order, and so after this runs.
        unsafe { call.launch(LaunchConfig { grid_dim: (across, down, 1), block_dim: (x, y, z), shared_mem_bytes: 0 }) }
            .w()
            .map(drop)
    }

    /// Sets `out` to x·weightsᵀ + `kept`·out, summed in f32. `out` may be in f32 where the others are in f16.
    pub(super) fn multiply(&self, x: &Tensor, weights: &Tensor, out: &Tensor, kept: f32) -> Result<()> {
        let (x, weights) = (whole(x)?, whole(weights)?);
        let ((rows, inputs), outputs) = (x.dims2()?, weights.dim(0)?);
        if weights.dims() != [outputs, inputs] || out.dims() != [rows, outputs] {
            bail!("{:?} times {:?} does not give {:?}", x.shape(), weights.shape(), out.shape());
        }
        let size = |size: usize| i32::try_from(size).map_err(Error::wrap);
        let pointer = |tensor| self.address(tensor).map(|address| address as *mut c_void);
        let kind = |tensor: &Tensor| match tensor.dtype() {
            DType::F32 => Ok(cudaDataType::CUDA_R_32F),
            DType::F16 => Ok(cudaDataType::CUDA_R_16F),
            DType::BF16 => Ok(cudaDataType::CUDA_R_16BF),
            other => bail!("cannot multiply {other:?}"),
        };
        self.0.stream.context().bind_to_thread().w()?;
        // SAFETY: the shapes are checked above. cuBLAS goes by columns, so this asks for the transposed product.
        unsafe {
            cublas::result::gemm_ex(
                *self.0.blas.handle(),
                cublasOperation_t::CUBLAS_OP_T,
                cublasOperation_t::CUBLAS_OP_N,
                size(outputs)?,
                size(rows)?,
                size(inputs)?,
                std::ptr::from_ref(&1.0_f32).cast(),
                pointer(&weights)?,
                kind(&weights)?,
                size(inputs)?,
                pointer(&x)?,
                kind(&x)?,
                size(inputs)?,
                std::ptr::from_ref(&kept).cast(),
                pointer(out)?,
                kind(out)?,
                size(outputs)?,
                cublas::sys::cublasComputeType_t::CUBLAS_COMPUTE_32F,
                cublas::sys::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            )
        }
        .w()
    }

    fn function(&self, program: Program, kernel: &'static str) -> Result<CudaFunction> {
        let mut programs = self.0.programs.lock().unwrap_or_else(PoisonError::into_inner);
        let Compiled { module, kernels } = match programs.entry(program) {
            Entry::Occupied(compiled) => compiled.into_mut(),
            Entry::Vacant(place) => {
                let options = CompileOptions { arch: Some("compute_80"), ..CompileOptions::default() };
                let ptx = compile_ptx_with_opts(program.text(), options).w()?;
                place
                    .insert(Compiled { module: self.0.stream.context().load_module(ptx).w()?, kernels: HashMap::new() })
            }
        };
        Ok(match kernels.entry(kernel) {
            Entry::Occupied(function) => function.get().clone(),
            Entry::Vacant(place) => place.insert(module.load_function(kernel).w()?).clone(),
        })
    }

    fn address(&self, tensor: &Tensor) -> Result<u64> {
        let (storage, stream) = (tensor.storage_and_layout().0, &self.0.stream);
        let (Storage::Cuda(storage), true) = (&*storage, is_whole(tensor)) else {
            bail!("a kernel needs whole tensors on the GPU");
        };
        Ok(match &storage.slice {
            CudaStorageSlice::U32(values) => values.device_ptr(stream).0,
            CudaStorageSlice::F16(values) => values.device_ptr(stream).0,
            CudaStorageSlice::BF16(values) => values.device_ptr(stream).0,
            CudaStorageSlice::F32(values) => values.device_ptr(stream).0,
            CudaStorageSlice::F64(values) => values.device_ptr(stream).0,
            _ => bail!("no kernel takes {:?}", tensor.dtype()),
        })
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Gpu").field(&self.0.capability).finish()
    }
}

impl Shared {
    /// Where tensors get their memory, if the driver has pools.
    fn pool(&self) -> std::result::Result<Option<sys::CUmemoryPool>, DriverError> {
        let context = self.stream.context();
        // SAFETY: the context keeps its device valid.
        context.has_async_alloc().then(|| unsafe { device::get_mem_pool(context.cu_device()) }).transpose()
    }
}

impl Drop for Shared {
    /// Other programs may want the memory that a model has finished with.
    fn drop(&mut self) {
        if let (Ok(()), Ok(Some(pool))) = (self.stream.synchronize(), self.pool()) {
            // SAFETY: the pool is the device's own, and only unused memory is given up.
            let _ = unsafe { mem_pool::trim_to(pool, 0) };
        }
    }
}

/// Whether it runs on from the start of its memory, which is aligned for the widest loads.
fn is_whole(tensor: &Tensor) -> bool {
    tensor.is_contiguous() && tensor.layout().start_offset() == 0
}

fn whole(tensor: &Tensor) -> Result<Tensor> {
    if is_whole(tensor) { Ok(tensor.clone()) } else { tensor.force_contiguous() }
}
