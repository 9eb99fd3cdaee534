//! The Rust API's errors as exceptions.

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::{PyErr, create_exception};

create_exception!(divlab, InputError, PyValueError, "An argument, the config or an input file must change.");
create_exception!(divlab, Error, PyRuntimeError, "The work could not be completed.");

pub fn raise(error: divlab::Error) -> PyErr {
    match error {
        divlab::Error::Input(message) => InputError::new_err(message),
        other => Error::new_err(other.to_string()),
    }
}
