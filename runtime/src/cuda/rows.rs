//! Starts the kernels of `rows.cu`.

use std::ops::Range;

use candle_core::{DType, Result, Tensor, bail};

use super::Gpu;
use super::launch::Argument::{self, Float, In, Index, Out};
use super::launch::{Launch, Program, Source, WARP};

const MOST_THREADS: usize = 512;

/// A sum that the next kernel works out as it reads, which saves a pass over memory.
pub(crate) struct Terms<'a> {
    pub x: Tensor,
    /// In f32: what each row of `x` is multiplied by, and each column.
    pub scales: Option<(Tensor, &'a Tensor)>,
    pub bias: Option<&'a Tensor>,
    pub residual: Option<&'a Tensor>,
}

impl<'a> Terms<'a> {
    pub fn of(x: &Tensor) -> Self {
        Self { x: x.clone(), scales: None, bias: None, residual: None }
    }

    pub fn plus(self, residual: Option<&'a Tensor>) -> Self {
        Self { residual, ..self }
    }

    fn arguments(&self) -> Result<[Argument<'_>; 5]> {
        let Self { x, scales, bias, residual } = self;
        let (rows, width) = x.dims2()?;
        let (of_rows, of_columns) = scales.as_ref().map(|(of_rows, of_columns)| (of_rows, *of_columns)).unzip();
        Ok([
            In(Some(x)),
            fitting(of_rows, &[rows], DType::F32)?,
            fitting(of_columns, &[width], DType::F32)?,
            fitting(*bias, &[width], x.dtype())?,
            fitting(*residual, x.dims(), x.dtype())?,
        ])
    }
}

impl Gpu {
    /// The sum, or its GELU.
    pub fn add_up(&self, terms: &Terms, gelu: bool) -> Result<Tensor> {
        if let (Terms { x, scales: None, bias: None, residual: None }, false) = (terms, gelu) {
            return Ok(x.clone());
        }
        let (x, arguments) = (&terms.x, [&terms.arguments()?[..], &[Index(gelu.into())]].concat());
        // SAFETY: the terms fit each other.
        unsafe { self.over_rows("add_up", x, x.dims2()?, (1, x.dtype()), &arguments) }
    }

    /// The sum's layer norm if there is a `shift`, and its RMS norm if not.
    pub fn normalise(&self, terms: &Terms, weight: &Tensor, shift: Option<&Tensor>, epsilon: f32) -> Result<Tensor> {
        let x = &terms.x;
        let by_column = |values| fitting(values, &[x.dim(1)?], x.dtype());
        let arguments = [&terms.arguments()?[..], &[by_column(Some(weight))?, by_column(shift)?, Float(epsilon)]];
        // SAFETY: the terms and the weights fit each other.
        unsafe { self.over_rows("normalise", x, x.dims2()?, (1, x.dtype()), &arguments.concat()) }
    }

    /// SiLU of each row's first half, times its second half.
    pub fn gate(&self, x: &Tensor) -> Result<Tensor> {
        let (rows, width) = x.dims2()?;
        if !width.is_multiple_of(2) {
            bail!("rows of {width} have no halves");
        }
        // SAFETY: it reads two rows' worth for each that it writes.
        unsafe { self.over_rows("gate", x, (rows, width / 2), (1, x.dtype()), &[In(Some(x))]) }
    }

    /// The mean of each range of rows, in f32.
    pub fn means(&self, x: &Tensor, ranges: &[Range<usize>]) -> Result<Tensor> {
        let (rows, width) = x.dims2()?;
        if ranges.iter().any(|range| range.end > rows) {
            bail!("a range goes past the last of {rows} rows");
        }
        let bounds = ranges.iter().flat_map(|range| [range.start as u32, range.end as u32]);
        let bounds = Tensor::from_iter(bounds, x.device())?;
        // SAFETY: the ranges lie within `x`.
        unsafe { self.over_rows("means", x, (ranges.len(), width), (1, DType::F32), &[In(Some(x)), In(Some(&bounds))]) }
    }

    /// Rows three times as long in f16, of which part `low_part` holds what the other two round off; and what each row
    /// must be multiplied by.
    pub(super) fn split(&self, x: &Tensor, low_part: usize) -> Result<(Tensor, Tensor)> {
        // SAFETY: the kernel writes the scale of every row.
        unsafe {
            let scales = Tensor::empty(x.dim(0)?, DType::F32, x.device())?;
            let arguments = [In(Some(x)), Out(&scales), Index(low_part)];
            Ok((self.over_rows("split", x, x.dims2()?, (3, DType::F16), &arguments)?, scales))
        }
    }

    /// Runs a kernel that reads `x`, and writes `parts` values of `dtype` for each of `rows` by `width`.
    ///
    /// # Safety
    ///
    /// As for [`Gpu::launch`]. `arguments` are those after the output and the width.
    unsafe fn over_rows(
        &self,
        kernel: &'static str,
        x: &Tensor,
        (rows, width): (usize, usize),
        (parts, dtype): (usize, DType),
        arguments: &[Argument],
    ) -> Result<Tensor> {
        let size = if width.is_multiple_of(8) { 8 } else { 1 };
        // SAFETY: the kernel writes all of its output.
        unsafe {
            let out = Tensor::empty((rows, parts * width), dtype, x.device())?;
            self.launch(Launch {
                program: Program { source: Source::Rows, precision: x.dtype(), size },
                kernel,
                blocks: [rows, 1],
                threads: [(width / size).next_multiple_of(WARP).min(MOST_THREADS), 1, 1],
                arguments: &[&[Out(&out), Index(width)], arguments].concat(),
            })?;
            Ok(out)
        }
    }
}

pub(super) fn fitting<'a>(tensor: Option<&'a Tensor>, shape: &[usize], dtype: DType) -> Result<Argument<'a>> {
    match tensor {
        Some(tensor) if tensor.dims() != shape || tensor.dtype() != dtype => {
            bail!("a kernel needs {shape:?} in {dtype:?}, and was given {tensor:?}")
        }
        _ => Ok(In(tensor)),
    }
}
