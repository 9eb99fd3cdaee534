//! Ready vectors, in NumPy's format.

use std::io::Read;
use std::path::Path;

use half::f16;
use ndarray::{Array2, ArrayD};
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadDataError, ReadNpyError, ReadNpyExt, ReadableElement};
use py_literal::Value;

use crate::error::{Error, Result};

pub const NUMPY_MAGIC: &[u8] = b"\x93NUMPY";

/// The vectors as rows, and how many make a set if the array has three axes.
pub fn parse_vectors(path: &Path, bytes: &[u8]) -> Result<(Array2<f32>, Option<usize>)> {
    let unreadable = |reason: String| {
        Error::in_file(
            path,
            format!("cannot read these vectors ({reason}); save floats of 16, 32 or 64 bits with numpy.save"),
        )
    };
    // A damaged header must not decide how much memory is taken.
    let header = Header::from_reader(&mut &*bytes).map_err(|error| unreadable(error.to_string()))?;
    if header.shape.iter().map(|&length| length as f64).product::<f64>() > bytes.len() as f64 {
        return Err(unreadable("the file is cut short".to_owned()));
    }
    let array = read_as::<f32>(bytes, |array| array)
        .or_else(|| read_as(bytes, narrow))
        .or_else(|| read_as::<Half>(bytes, |array| array.mapv(|x| x.0.to_f32())))
        .ok_or_else(|| unreadable(format!("their type is {}", header.type_descriptor)))?
        .map_err(|error| unreadable(error.to_string()))?;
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

/// `None` if the file's numbers are not of type `T`.
fn read_as<T: ReadableElement>(
    bytes: &[u8],
    convert: fn(ArrayD<T>) -> ArrayD<f32>,
) -> Option<Result<ArrayD<f32>, ReadNpyError>> {
    match ArrayD::<T>::read_npy(bytes) {
        Err(ReadNpyError::WrongDescriptor(_)) => None,
        array => Some(array.map(convert)),
    }
}

/// Only a vector's direction is scored, so one that is too long or too short for f32 is scaled first.
fn narrow(mut array: ArrayD<f64>) -> ArrayD<f32> {
    // A damaged header can promise any number of empty rows.
    for mut vector in array.rows_mut().into_iter().take_while(|vector| !vector.is_empty()) {
        let largest = vector.fold(0.0, |largest, x| x.abs().max(largest));
        if !(1e-30..1e30).contains(&largest) {
            vector /= largest;
        }
    }
    array.mapv(|x| x as f32)
}

/// ndarray-npy has no float16, but reads its bits as integers.
#[derive(Clone, Copy)]
struct Half(f16);

impl ReadableElement for Half {
    fn read_to_end_exact_vec<R: Read>(reader: R, descriptor: &Value, len: usize) -> Result<Vec<Self>, ReadDataError> {
        let Some(order) = descriptor.as_string().and_then(|name| name.strip_suffix("f2")) else {
            return Err(ReadDataError::WrongDescriptor(descriptor.clone()));
        };
        let bits = u16::read_to_end_exact_vec(reader, &Value::String(format!("{order}u2")), len)?;
        Ok(bits.into_iter().map(|bits| Self(f16::from_bits(bits))).collect())
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;
    use ndarray_npy::WriteNpyExt;

    use super::*;

    fn parse(vectors: &Array2<f64>) -> Result<Array2<f32>> {
        let mut bytes = Vec::new();
        vectors.write_npy(&mut bytes).unwrap();
        Ok(parse_vectors(Path::new("x.npy"), &bytes)?.0)
    }

    #[test]
    fn vectors_beyond_the_range_of_f32_keep_their_direction() {
        let vectors = array![[3.0, -4.0], [3e39, -4e39], [3e-45, -4e-45], [3e-300, -4e-300]];
        assert_eq!(parse(&vectors).unwrap(), array![[3.0, -4.0], [0.75, -1.0], [0.75, -1.0], [0.75, -1.0]]);
        for bad in [0.0, f64::NAN, f64::INFINITY] {
            assert!(parse(&array![[1.0, 0.0], [bad, 0.0]]).unwrap_err().to_string().contains("vector 1"));
        }
    }
}
