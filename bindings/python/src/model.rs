//! Models and stored programs.
#![allow(unsafe_code, reason = "whoever names a stored program vouches for it")]

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use kernlet::ops::program::Port;
use kernlet_owned::{self as owned, Bundle, Command, Import, Program};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::buffers::Buffer;
use crate::detached;
use crate::device::{Device, Tensor};

/// A port's tensor, its name, its scale and its zero point.
type Described = (Tensor, String, f32, i32);

#[pyclass(frozen, module = "kernlet._native")]
pub(crate) struct Model {
    pub(crate) program: Arc<Program>,
    inputs: Vec<owned::Tensor>,
    outputs: Vec<owned::Tensor>,
    /// It is locked from a call's first write to its last read.
    run: Mutex<Bundle>,
}

#[pymethods]
impl Model {
    #[new]
    fn load(
        py: Python<'_>,
        device: &Device,
        path: PathBuf,
        signature: Option<String>,
        shapes: Vec<Vec<usize>>,
        dimensions: BTreeMap<String, usize>,
        constants: BTreeMap<String, Vec<f64>>,
    ) -> PyResult<Self> {
        detached(py, || {
            // SAFETY: the user has asked for this file to be run, as they might a module. `load_model` says so.
            let program = unsafe {
                Program::open(&device.inner, &path, &Import { signature, shapes, dimensions, constants })
            }?;
            Ok(Self {
                inputs: (0..program.inputs().len()).map(|n| program.input(n)).collect::<Result<_>>()?,
                outputs: (0..program.outputs().len()).map(|n| program.output(n)).collect::<Result<_>>()?,
                run: Bundle::record(&device.inner, &[Command::Run(program.clone())])?.into(),
                program: program.clone(),
            })
        })
    }

    /// Its inputs, and its outputs.
    fn ports(&self) -> (Vec<Described>, Vec<Described>) {
        let describe = |(port, tensor): (Port<'_>, &owned::Tensor)| {
            let quantisation = port.quantisation();
            (Tensor(tensor.clone()), port.name().to_owned(), quantisation.scale, quantisation.zero_point)
        };
        let inputs = self.program.inputs().zip(&self.inputs).map(describe).collect();
        (inputs, self.program.outputs().zip(&self.outputs).map(describe).collect())
    }

    /// Writes the inputs, runs, and reads the outputs. The benchmark repeats that, to time it without Python.
    fn call(&self, py: Python<'_>, inputs: Vec<Buffer>, outputs: Vec<Buffer>, times: usize) -> PyResult<()> {
        detached(py, || {
            let run = self.run.lock().unwrap_or_else(PoisonError::into_inner);
            (0..times).try_for_each(|_| {
                inputs.iter().zip(&self.inputs).try_for_each(|(array, tensor)| array.write_to(tensor))?;
                run.replay()?;
                outputs.iter().zip(&self.outputs).try_for_each(|(array, tensor)| array.read_from(tensor))
            })
        })
    }

    /// Does the same once, if each input is an `ndarray` that needs no conversion, and says whether it did.
    fn try_call(
        &self,
        inputs: &Bound<'_, PyTuple>,
        ndarray: &Bound<'_, PyAny>,
        outputs: Vec<Buffer>,
    ) -> PyResult<bool> {
        let as_it_is = |(array, tensor): (Bound<'_, PyAny>, _)| {
            array
                .get_type()
                .is(ndarray)
                .then(|| array.extract::<Buffer>().ok())
                .flatten()
                .filter(|array| array.is_like(tensor))
        };
        let arrays = inputs.iter().zip(&self.inputs).map(as_it_is).collect::<Option<Vec<_>>>();
        let arrays = arrays.filter(|_| inputs.len() == self.inputs.len());
        arrays.map_or(Ok(false), |arrays| self.call(inputs.py(), arrays, outputs, 1).map(|()| true))
    }

    fn reset(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || {
            let _no_call = self.run.lock();
            self.program.reset()
        })
    }
}
