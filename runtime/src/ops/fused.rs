//! Runs the CUDA kernels of `fused.cu`. Their plain twins are the branches beside their calls, in `linear.rs`.
//!
//! They have been compiled but never run, and so stay off unless `DIVLAB_FUSED_KERNELS` is 1.

#![allow(unsafe_code)]

use std::sync::{LazyLock, OnceLock};

use candle_core::backend::BackendStorage;
use candle_core::cuda_backend::cudarc::driver::{DevicePtr, LaunchConfig, PushKernelArg};
use candle_core::cuda_backend::cudarc::nvrtc::compile_ptx;
use candle_core::cuda_backend::{CudaStorageSlice, WrapErr};
use candle_core::{DType, Error, Result, Storage, Tensor, bail};

const SOURCE: &str = include_str!("fused.cu");
const WARP: u32 = 32;

pub(super) fn is_on(x: &Tensor) -> bool {
    static IS_ASKED_FOR: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("DIVLAB_FUSED_KERNELS").is_some_and(|value| value == "1"));
    *IS_ASKED_FOR && x.device().is_cuda()
}

/// GELU of `product` plus `bias`. It overwrites `product`, which must be new.
pub(super) fn bias_gelu(product: Tensor, bias: &Tensor) -> Result<Tensor> {
    launch("bias_gelu", &product, &bias.unsqueeze(0)?, None)?;
    Ok(product)
}

/// The layer norm of `product` plus its bias plus `residual`. It overwrites `product`, which must be new.
pub(super) fn bias_residual_norm(
    product: Tensor,
    table: [&Tensor; 3],
    residual: &Tensor,
    epsilon: f32,
) -> Result<Tensor> {
    launch("bias_residual_norm", &product, &Tensor::stack(&table, 0)?, Some((residual, epsilon)))?;
    Ok(product)
}

fn launch(kernel: &str, x: &Tensor, table: &Tensor, norm: Option<(&Tensor, f32)>) -> Result<()> {
    static COMPILED: [OnceLock<std::result::Result<String, String>>; 3] = [const { OnceLock::new() }; 3];
    let (rows, width) = x.dims2()?;
    let fits = |other: &Tensor, rows: usize| other.dims() == [rows, width] && other.dtype() == x.dtype();
    let all_fit = norm.map_or(fits(table, 1), |(residual, _)| fits(table, 3) && fits(residual, rows));
    let precision = [DType::F32, DType::F16, DType::BF16].iter().position(|dtype| *dtype == x.dtype());
    let Some(precision) = precision.filter(|_| all_fit) else {
        bail!("the tensors of `{kernel}` do not fit each other")
    };
    let ptx = COMPILED[precision].get_or_init(|| {
        let compiled = compile_ptx(format!("#define PRECISION {precision}\n{SOURCE}"));
        compiled.map(|ptx| ptx.to_src()).map_err(|error| error.to_string())
    });
    let ptx = ptx.as_ref().map_err(|reason| Error::Msg(reason.clone()))?;
    let function = x.device().as_cuda_device()?.get_or_load_custom_func(kernel, &format!("divlab-{precision}"), ptx)?;

    let (x, table, width) = (address(x)?, address(table)?, width as u32);
    let norm = norm.map(|(residual, epsilon)| Result::Ok((address(residual)?, epsilon))).transpose()?;
    let mut call = function.builder();
    call.arg(&x).arg(&table).arg(&width);
    if let Some((residual, epsilon)) = &norm {
        call.arg(residual).arg(epsilon);
    }
    let grid = LaunchConfig { grid_dim: (rows as u32, 1, 1), block_dim: (WARP, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: the shapes are checked above. All work goes on one stream, so no tensor is freed before this has run.
    unsafe { call.launch(grid) }.w().map(drop)
}

fn address(tensor: &Tensor) -> Result<u64> {
    let (storage, layout) = tensor.storage_and_layout();
    let (Storage::Cuda(storage), true) = (&*storage, layout.is_contiguous()) else {
        bail!("a fused kernel needs contiguous tensors on the GPU");
    };
    let stream = storage.device().cuda_stream();
    let start = match &storage.slice {
        CudaStorageSlice::F32(values) => values.device_ptr(&stream).0,
        CudaStorageSlice::F16(values) => values.device_ptr(&stream).0,
        CudaStorageSlice::BF16(values) => values.device_ptr(&stream).0,
        _ => bail!("a fused kernel needs floats"),
    };
    Ok(start + (layout.start_offset() * tensor.dtype().size_in_bytes()) as u64)
}
