//! What callers may pass in, and its one conversion to checked `f64`.

use ndarray::{Array2, ArrayBase, Data, Ix2};

use crate::Error;

/// `f32` or `f64`. The type tells how much round-off an input may carry.
pub trait Real: 'static + Copy + Into<f64> + sealed::Precision {}

impl Real for f32 {}
impl Real for f64 {}

pub(crate) mod sealed {
    pub trait Precision {
        const EPSILON: f64;
        /// How far a similarity may stray from its true value.
        const TOLERANCE: f64;
    }

    impl Precision for f32 {
        const EPSILON: f64 = f32::EPSILON as f64;
        const TOLERANCE: f64 = 1e-5;
    }

    impl Precision for f64 {
        const EPSILON: f64 = f64::EPSILON;
        const TOLERANCE: f64 = 1e-10;
    }
}

/// A table of numbers: a slice, array or `Vec` of rows, or a two-dimensional ndarray.
pub trait Rows<T: Real> {
    /// The values, row by row.
    fn each_row(&self) -> impl Iterator<Item = impl Iterator<Item = T>>;
}

impl<T: Real, R: AsRef<[T]>> Rows<T> for [R] {
    fn each_row(&self) -> impl Iterator<Item = impl Iterator<Item = T>> {
        self.iter().map(|row| row.as_ref().iter().copied())
    }
}

impl<T: Real, R: AsRef<[T]>, const N: usize> Rows<T> for [R; N] {
    fn each_row(&self) -> impl Iterator<Item = impl Iterator<Item = T>> {
        self.as_slice().each_row()
    }
}

impl<T: Real, R: AsRef<[T]>> Rows<T> for Vec<R> {
    fn each_row(&self) -> impl Iterator<Item = impl Iterator<Item = T>> {
        self.as_slice().each_row()
    }
}

impl<T: Real, S: Data<Elem = T>> Rows<T> for ArrayBase<S, Ix2> {
    fn each_row(&self) -> impl Iterator<Item = impl Iterator<Item = T>> {
        self.outer_iter().map(|row| row.into_iter().copied())
    }
}

/// Copies a non-empty, rectangular, finite table.
pub(crate) fn to_matrix<T: Real>(table: &(impl Rows<T> + ?Sized)) -> Result<Array2<f64>, Error> {
    let mut values: Vec<f64> = Vec::new();
    let mut rows = 0;
    let mut width = None;
    for (row, items) in table.each_row().enumerate() {
        let start = values.len();
        values.extend(items.map(Into::into));
        let found = values.len() - start;
        let expected = *width.get_or_insert(found);
        if found != expected {
            return Err(Error::Ragged { row, expected, found });
        }
        if let Some(column) = values[start..].iter().position(|value| !value.is_finite()) {
            return Err(Error::NotFinite { row, column });
        }
        rows += 1;
    }
    width.and_then(|width| Array2::from_shape_vec((rows, width), values).ok()).ok_or(Error::Empty)
}
