//! The module `kernlet._native`. It moves plain bytes, and the package `kernlet` gives them NumPy's types and shapes.

mod buffers;
mod device;
mod kernel;
mod model;

use std::ffi::OsString;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;

pyo3::create_exception!(kernlet, Error, PyException, "Kernlet refused a call, or its work failed.");

/// Does work that may wait, while other threads run Python.
fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> anyhow::Result<T> + Send) -> PyResult<T> {
    py.detach(work).map_err(exception)
}

fn exception(error: anyhow::Error) -> PyErr {
    Error::new_err(format!("{error:#}"))
}

/// Runs the `kernlet` command, and gives its exit status.
#[pyfunction]
fn command_line(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| kernlet_cli::main(&words))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::device::{Device, Tensor, adapters};
    #[pymodule_export]
    use super::kernel::{Bundle, Kernel};
    #[pymodule_export]
    use super::model::Model;
    #[pymodule_export]
    use super::{Error, command_line};
}
