//! Devices and tensors.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use kernlet::check::Checker;
use kernlet::{BackendKind, ElementType, Options};
use kernlet_owned as owned;
use pyo3::prelude::*;

use crate::buffers::Buffer;
use crate::{detached, exception};

/// The fields of `Options` that Python can set.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Settings {
    backend: Option<String>,
    adapter: Option<String>,
    board: Option<String>,
    pool: Option<usize>,
    threads: Option<usize>,
    cache: Option<PathBuf>,
    fraction_bits: u8,
    subgroup_size: Option<u32>,
    check: bool,
}

#[pyclass(frozen, module = "kernlet._native")]
pub(crate) struct Device {
    pub(crate) inner: owned::Device,
    checker: Option<Arc<Checker>>,
}

#[pymethods]
impl Device {
    #[new]
    fn open(py: Python<'_>, given: Settings) -> PyResult<Self> {
        detached(py, || {
            let mut options = Options::default();
            options.backend = given.backend.as_deref().map(str::parse).transpose()?;
            options.board = given.board.as_deref().map(owned::board).transpose()?;
            let most = options.board.map_or(usize::MAX, |board| board.memory);
            options.pool = given.pool.unwrap_or(options.pool.min(most));
            (options.adapter, options.threads, options.cache) = (given.adapter, given.threads, given.cache);
            (options.fraction_bits, options.subgroup_size) = (given.fraction_bits, given.subgroup_size);
            if !given.check {
                return Ok(Self { inner: Arc::new(Box::new(kernlet::open_with(&options)?)), checker: None });
            }
            let checker = Arc::new(Checker::open_with(&options)?);
            Ok(Self { inner: checker.clone(), checker: Some(checker) })
        })
    }

    /// Its name, its backend's, and the bytes of its pool that are used and that there are.
    fn describe(&self) -> (&str, String, usize, usize) {
        let pool = self.inner.pool_stats();
        (self.inner.name(), self.inner.kind().to_string(), pool.used, pool.size)
    }

    fn finish(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || Ok(self.inner.finish()?))
    }

    /// The checker's report as text, and its findings as JSON.
    fn report(&self, py: Python<'_>) -> PyResult<(String, String)> {
        detached(py, || {
            let report =
                self.checker.as_ref().context("the device was not opened with `check=True`")?.report()?;
            Ok((report.to_string(), serde_json::to_string(&report.findings)?))
        })
    }
}

/// The names of the adapters that a backend could open. It has none if its driver is missing.
#[pyfunction]
pub(crate) fn adapters(py: Python<'_>, backend: &str) -> PyResult<Vec<String>> {
    detached(py, || {
        let adapters = kernlet::adapters(backend.parse::<BackendKind>()?).unwrap_or_default();
        Ok(adapters.into_iter().map(|adapter| adapter.name).collect())
    })
}

/// The type that WGSL and Rust call by this name.
fn element(name: &str) -> Result<ElementType> {
    use ElementType::*;
    let known = [F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64]
        .into_iter()
        .find(|known| known.to_string() == name);
    known.with_context(|| format!("a tensor cannot hold {name}"))
}

#[pyclass(frozen, module = "kernlet._native")]
pub(crate) struct Tensor(pub(crate) owned::Tensor);

#[pymethods]
impl Tensor {
    #[new]
    fn new(py: Python<'_>, device: &Device, name: &str, shape: Vec<usize>) -> PyResult<Self> {
        detached(py, || owned::Tensor::new(&device.inner, element(name)?, &shape).map(Self))
    }

    /// The name of its elements' type, and its shape.
    fn describe(&self) -> (String, &[usize]) {
        (self.0.element.to_string(), &self.0.shape)
    }

    fn view(&self, name: &str, shape: Vec<usize>) -> PyResult<Self> {
        element(name).and_then(|element| self.0.view(element, &shape)).map(Self).map_err(exception)
    }

    fn rows(&self, start: usize, end: usize) -> PyResult<Self> {
        self.0.rows(start..end).map(Self).map_err(exception)
    }

    fn write(&self, py: Python<'_>, array: Buffer) -> PyResult<()> {
        detached(py, || array.write_to(&self.0))
    }

    fn read(&self, py: Python<'_>, array: Buffer) -> PyResult<()> {
        detached(py, || array.read_from(&self.0))
    }
}
