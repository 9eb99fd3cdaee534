//! Takes what vectors have in common out of them.

use ndarray::{Array2, ArrayView1};

use crate::input::push_unit_vector;
use crate::{Error, Real, Rows};

/// Each vector x becomes x − `amount` × d, where x, the `direction` d and the result all have unit length.
///
/// Answers to one question all lean towards it, and so look more alike than they are.
///
/// ```
/// let question = [1.0, 0.0, 0.0];
/// let answers = [[0.8, 0.6, 0.0], [0.8, 0.0, 0.6]];
/// assert!(vendi::score(&answers)? < 1.7);
/// assert!(vendi::score(&vendi::remove_direction(&answers, &question, 0.8)?)? > 1.999);
/// # Ok::<(), vendi::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::BadDirection`], or those of [`Sample::from_vectors`](crate::Sample::from_vectors). A vector of which
/// nothing is left is an [`Error::ZeroVector`], and takes an `amount` of 1 or −1.
pub fn remove_direction<T: Real>(
    vectors: &(impl Rows<T> + ?Sized),
    direction: &[T],
    amount: f64,
) -> Result<Array2<T>, Error> {
    let dimensions = vectors.each_row().next().ok_or(Error::Empty)?.len();
    let mut unit = Vec::new();
    if !amount.is_finite() || push_unit_vector(&mut unit, direction.into(), 0, Some(dimensions)).is_err() {
        return Err(Error::BadDirection { dimensions });
    }
    let mut values = Vec::with_capacity(vectors.each_row().count() * dimensions);
    let (mut moved, mut rest) = (Vec::new(), Vec::new());
    for (row, vector) in vectors.each_row().enumerate() {
        push_unit_vector(&mut moved, vector, row, Some(dimensions))?;
        subtract(&mut moved, &unit, amount);
        push_unit_vector(&mut rest, ArrayView1::from(&moved), row, None)?;
        T::extend(&mut values, &rest);
        moved.clear();
        rest.clear();
    }
    Array2::from_shape_vec((values.len() / dimensions, dimensions), values).map_err(|_| Error::Empty)
}

fn subtract(vector: &mut [f64], direction: &[f64], amount: f64) {
    vector.iter_mut().zip(direction).for_each(|(value, along)| *value -= amount * along);
}
