//! Ready vectors, in NumPy's format.

use std::path::Path;

use ndarray::{Array2, ArrayD};
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadNpyError, ReadNpyExt};

use crate::error::{Error, Result};

pub const NUMPY_MAGIC: &[u8] = b"\x93NUMPY";

/// The vectors as rows, and how many make a set if the array has three axes.
pub fn parse_vectors(path: &Path, bytes: &[u8]) -> Result<(Array2<f32>, Option<usize>)> {
    let unreadable = |reason: String| {
        Error::in_file(path, format!("cannot read these vectors ({reason}); save float32 or float64 with numpy.save"))
    };
    // A damaged header must not decide how much memory is taken.
    let shape = Header::from_reader(&mut &*bytes).map_err(|error| unreadable(error.to_string()))?.shape;
    if shape.iter().map(|&length| length as f64).product::<f64>() > bytes.len() as f64 {
        return Err(unreadable("the file is cut short".to_owned()));
    }
    let array = match ArrayD::<f32>::read_npy(bytes) {
        Err(ReadNpyError::WrongDescriptor(_)) => ArrayD::<f64>::read_npy(bytes).map(|array| array.mapv(|x| x as f32)),
        array => array,
    };
    let array = array.map_err(|error| unreadable(error.to_string()))?;
    let (rows, dimensions, set_size) = match *array.shape() {
        [rows, dimensions] if !array.is_empty() => (rows, dimensions, None),
        [sets, size, dimensions] if !array.is_empty() => (sets * size, dimensions, Some(size)),
        ref shape => {
            let problem =
                format!("the shape is {shape:?}, but must be (items, dimensions) or (sets, items, dimensions)");
            return Err(Error::in_file(path, problem));
        }
    };
    let vectors =
        Array2::from_shape_vec((rows, dimensions), array.iter().copied().collect()).map_err(Error::failure)?;
    let is_usable =
        |vector: ndarray::ArrayView1<f32>| vector.iter().all(|x| x.is_finite()) && vector.iter().any(|&x| x != 0.0);
    match vectors.outer_iter().position(|vector| !is_usable(vector)) {
        Some(index) => Err(Error::in_file(
            path,
            format!("vector {index} (counting from 0) is all zeros, or holds NaN or infinity; remove it"),
        )),
        None => Ok((vectors, set_size)),
    }
}
