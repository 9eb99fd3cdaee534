//! What callers may pass in, and its one conversion to checked `f64`.

use ndarray::{Array2, ArrayBase, ArrayView1, ArrayViewMut1, Data, Ix2};

use crate::Error;

/// `f32` or `f64`. The type tells how much round-off an input may carry.
pub trait Real: 'static + Copy + Into<f64> + sealed::Precision {}

impl Real for f32 {}
impl Real for f64 {}

pub(crate) mod sealed {
    pub trait Precision: Sized {
        const EPSILON: f64;
        const TOLERANCE: f64;

        fn extend(values: &mut Vec<Self>, more: &[f64]);

        fn as_singles(_values: &[Self]) -> Option<&[f32]> {
            None
        }
    }

    impl Precision for f32 {
        const EPSILON: f64 = f32::EPSILON as f64;
        const TOLERANCE: f64 = 1e-5;

        fn extend(values: &mut Vec<Self>, more: &[f64]) {
            values.extend(more.iter().map(|&value| value as f32));
        }

        fn as_singles(values: &[Self]) -> Option<&[f32]> {
            Some(values)
        }
    }

    impl Precision for f64 {
        const EPSILON: f64 = f64::EPSILON;
        const TOLERANCE: f64 = 1e-10;

        fn extend(values: &mut Vec<Self>, more: &[f64]) {
            values.extend(more);
        }
    }
}

/// A table of numbers: a slice, array or `Vec` of rows, or a two-dimensional ndarray.
pub trait Rows<T: Real> {
    /// The values, row by row.
    fn each_row(&self) -> impl Iterator<Item = ArrayView1<'_, T>>;
}

impl<T: Real, R: AsRef<[T]>> Rows<T> for [R] {
    fn each_row(&self) -> impl Iterator<Item = ArrayView1<'_, T>> {
        self.iter().map(|row| row.as_ref().into())
    }
}

impl<T: Real, R: AsRef<[T]>, const N: usize> Rows<T> for [R; N] {
    fn each_row(&self) -> impl Iterator<Item = ArrayView1<'_, T>> {
        self.as_slice().each_row()
    }
}

impl<T: Real, R: AsRef<[T]>> Rows<T> for Vec<R> {
    fn each_row(&self) -> impl Iterator<Item = ArrayView1<'_, T>> {
        self.as_slice().each_row()
    }
}

impl<T: Real, S: Data<Elem = T>> Rows<T> for ArrayBase<S, Ix2> {
    fn each_row(&self) -> impl Iterator<Item = ArrayView1<'_, T>> {
        self.outer_iter()
    }
}

/// The round-off that an input's type allows.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Noise {
    epsilon: f64,
    /// How far a similarity may stray from its true value.
    pub tolerance: f64,
}

impl Noise {
    pub fn of<T: Real>() -> Self {
        Self { epsilon: T::EPSILON, tolerance: T::TOLERANCE }
    }

    /// The eigenvalues that round-off in vectors can add: δ², for an error of δ. Two embeddings of one
    /// text, computed in different batches, differ by a tenth of the δ allowed here.
    pub fn in_vectors(self) -> f64 {
        (256.0 * self.epsilon).powi(2)
    }

    /// The same for independent errors of δ in a matrix's entries: about δ/√n, and `weights` of 1/n have a
    /// length of 1/√n.
    pub fn in_entries(self, weights: ArrayView1<f64>) -> f64 {
        16.0 * self.epsilon * weights.dot(&weights).sqrt()
    }
}

/// Copies a non-empty, rectangular, finite table, adding each row with `push`.
pub(crate) fn to_matrix<T: Real>(
    table: &(impl Rows<T> + ?Sized),
    push: impl Fn(&mut Vec<f64>, ArrayView1<T>, usize, Option<usize>) -> Result<f64, Error>,
) -> Result<Array2<f64>, Error> {
    let mut values = Vec::with_capacity(table.each_row().map(|row| row.len()).sum());
    let mut shape = None;
    for (row, items) in table.each_row().enumerate() {
        push(&mut values, items, row, shape.map(|(_, width)| width))?;
        shape = Some((row + 1, items.len()));
    }
    shape.and_then(|shape| Array2::from_shape_vec(shape, values).ok()).ok_or(Error::Empty)
}

/// Checks `vectors` and scales them to unit length where they are, since there may be no room for a copy.
pub(crate) fn to_unit_rows(mut vectors: Array2<f32>) -> Result<Array2<f32>, Error> {
    let mut unit = Vec::new();
    for (row, mut vector) in vectors.outer_iter_mut().enumerate() {
        unit.clear();
        push_unit_vector(&mut unit, vector.view(), row, None)?;
        vector.zip_mut_with(&ArrayView1::from(&unit), |value, &scaled| *value = scaled as f32);
    }
    if vectors.is_empty() { Err(Error::Empty) } else { Ok(vectors) }
}

/// Appends one row, and returns the sum of its squares. On an error it appends nothing.
pub(crate) fn push_row<T: Real>(
    values: &mut Vec<f64>,
    items: ArrayView1<T>,
    row: usize,
    width: Option<usize>,
) -> Result<f64, Error> {
    if let Some(expected) = width.filter(|&expected| expected != items.len()) {
        return Err(Error::Ragged { row, expected, found: items.len() });
    }
    let start = values.len();
    match items.as_slice() {
        Some(items) => values.extend(items.iter().map(|&item| item.into())),
        None => values.extend(items.iter().map(|&item| item.into())),
    }
    // The sum vectorises, and is finite for nearly every row that is.
    let square = ArrayView1::from(&values[start..]).dot(&ArrayView1::from(&values[start..]));
    if !square.is_finite()
        && let Some(column) = values[start..].iter().position(|value| !value.is_finite())
    {
        values.truncate(start);
        return Err(Error::NotFinite { row, column });
    }
    Ok(square)
}

/// As [`push_row`], and scales the row to unit length.
pub(crate) fn push_unit_vector<T: Real>(
    values: &mut Vec<f64>,
    items: ArrayView1<T>,
    row: usize,
    width: Option<usize>,
) -> Result<f64, Error> {
    let start = values.len();
    let mut square = push_row(values, items, row, width)?;
    let mut vector = ArrayViewMut1::from(&mut values[start..]);
    if !(1e-200..1e200).contains(&square) {
        // The squares have left f64's range, so scale first.
        let largest = vector.fold(0.0, |largest, value| value.abs().max(largest));
        if largest == 0.0 {
            values.truncate(start);
            return Err(Error::ZeroVector { row });
        }
        vector /= largest;
        square = vector.dot(&vector);
    }
    vector *= square.sqrt().recip();
    Ok(1.0)
}
