//! A model or a stored program on a device.
#![allow(unsafe_code, reason = "a session borrows bytes that lie beside it")]

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use kernlet::graph::{Graph, Target};
use kernlet::ops::program::{self, Port, ProgramError, Session};
use kernlet::{DeviceError, Encoder, onnx, tflite};

use crate::{Device, Tensor};

/// What a model's file leaves open.
#[derive(Default)]
pub struct Import {
    /// The signature of a `.tflite` model.
    pub signature: Option<String>,
    /// The shape of each input, or none.
    pub shapes: Vec<Vec<usize>>,
    /// The extents of an ONNX model's named dimensions.
    pub dimensions: BTreeMap<String, usize>,
    /// The inputs of an ONNX model that become constants.
    pub constants: BTreeMap<String, Vec<f64>>,
}

impl Import {
    fn tflite(&self, bytes: &[u8]) -> Result<Graph> {
        ensure!(
            self.dimensions.is_empty() && self.constants.is_empty(),
            "dimensions and constants are for ONNX models"
        );
        let mut options = self.signature.iter().fold(tflite::Options::new(), |all, name| all.signature(name));
        options = self.shapes.iter().enumerate().fold(options, |all, (n, shape)| all.input_shape(n, shape));
        Ok(tflite::import_graph(bytes, &options)?.graph)
    }

    fn onnx(&self, path: &Path) -> Result<Graph> {
        ensure!(self.signature.is_none(), "a signature is for a `.tflite` model");
        let mut options =
            self.dimensions.iter().fold(onnx::Options::new(), |all, (name, &n)| all.dimension(name, n));
        options = self.constants.iter().fold(options, |all, (name, elements)| all.constant(name, elements));
        if !self.shapes.is_empty() {
            let mut inputs = onnx::declared_inputs(std::fs::read(path)?)?;
            inputs.retain(|input| !self.constants.contains_key(&input.name));
            ensure!(
                inputs.len() == self.shapes.len(),
                "it needs {} shapes, not {}",
                inputs.len(),
                self.shapes.len()
            );
            options = inputs
                .iter()
                .zip(&self.shapes)
                .fold(options, |all, (input, shape)| all.input_shape(&input.name, shape));
        }
        Ok(onnx::read(path, &options)?)
    }
}

/// A program that is loaded.
pub struct Program {
    pub(crate) device: Device,
    /// It is there until this is dropped, and borrows `_bytes`.
    session: Mutex<Option<Session<'static>>>,
    /// The tensor of each bound input.
    bound: Mutex<BTreeMap<usize, Tensor>>,
    program: program::Program<'static>,
    _bytes: Vec<u8>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Program {
    /// Loads a `.onnx` file, or one that [`load`](Self::load) takes.
    ///
    /// # Safety
    ///
    /// As for `load`.
    pub unsafe fn open(device: &Device, path: &Path, import: &Import) -> Result<Arc<Self>> {
        let open = || match path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx")) {
            true => Self::compile(device, &import.onnx(path)?),
            // SAFETY: the caller's promise.
            false => unsafe { Self::load(device, std::fs::read(path)?, import) },
        };
        open().with_context(|| format!("cannot use {}", path.display()))
    }

    /// Loads a stored program or a `.tflite` model.
    ///
    /// # Safety
    ///
    /// A stored program is as the compiler made it, since its SPIR-V and GLSL reach a driver.
    pub unsafe fn load(device: &Device, bytes: Vec<u8>, import: &Import) -> Result<Arc<Self>> {
        // SAFETY: the bytes stay where they are until the session has been freed, and no borrow of them that is given out
        // outlasts `self`.
        let parsed = program::Program::parse(unsafe { &*std::ptr::from_ref(&bytes[..]) });
        if let Err(ProgramError::NotAProgram) = parsed {
            return Self::compile(device, &import.tflite(&bytes)?);
        }
        let Import { signature, shapes, dimensions, constants } = import;
        ensure!(
            signature.is_none() && shapes.is_empty() && dimensions.is_empty() && constants.is_empty(),
            "a program's signature and shapes were fixed when it was compiled"
        );
        // SAFETY: the caller vouches for the program.
        let program = unsafe { parsed?.assume_trusted() };
        let session = Session::load(device, &program)?;
        let (program, session) = (*session.program(), Some(session).into());
        let this = Arc::new(Self {
            device: device.clone(),
            session,
            bound: Mutex::default(),
            program,
            _bytes: bytes,
        });
        for (index, port) in this.inputs().enumerate().filter(|(_, port)| port.is_bound()) {
            this.bind(index, &Tensor::new(device, port.element(), port.shape())?)?;
        }
        Ok(this)
    }

    fn compile(device: &Device, graph: &Graph) -> Result<Arc<Self>> {
        let compiled = graph.compile(&Target::device(device))?;
        // SAFETY: the compiler has just made it.
        unsafe { Self::load(device, compiled.bytes().into(), &Import::default()) }
    }

    /// What it takes.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = Port<'_>> {
        let program: program::Program<'_> = self.program;
        program.inputs()
    }

    /// What it gives.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = Port<'_>> {
        let program: program::Program<'_> = self.program;
        program.outputs()
    }

    /// The tensor of an input.
    pub fn input(self: &Arc<Self>, index: usize) -> Result<Tensor> {
        match lock(&self.bound).get(&index) {
            Some(tensor) => Ok(tensor.clone()),
            None => self.port(self.inputs().nth(index), self.with(|session| session.input_bytes(index))?),
        }
    }

    /// The tensor of an output.
    pub fn output(self: &Arc<Self>, index: usize) -> Result<Tensor> {
        self.port(self.outputs().nth(index), self.with(|session| session.output_bytes(index))?)
    }

    fn port(self: &Arc<Self>, port: Option<Port<'_>>, bytes: kernlet::Tensor<u8>) -> Result<Tensor> {
        let (port, owner) = (port.context("the program has no such port")?, self.clone());
        Ok(Tensor {
            device: self.device.clone(),
            bytes,
            element: port.element(),
            shape: port.shape().into(),
            owner,
        })
    }

    /// Has later runs read a bound input from `tensor`, in place of the one that it was loaded with.
    pub fn bind(self: &Arc<Self>, index: usize, tensor: &Tensor) -> Result<()> {
        // It would own itself.
        ensure!(
            !std::ptr::addr_eq(Arc::as_ptr(&tensor.owner), Arc::as_ptr(self)),
            "a program cannot bind its own tensor"
        );
        let mut bound = lock(&self.bound);
        self.with(|session| session.bind(index, tensor.bytes))?;
        bound.insert(index, tensor.clone());
        Ok(())
    }

    /// Gives its state its first values.
    pub fn reset(&self) -> Result<()> {
        Ok(self.with(|session| session.reset(&self.device.encoder()))?)
    }

    pub(crate) fn bound(&self) -> Vec<Tensor> {
        lock(&self.bound).values().cloned().collect()
    }

    pub(crate) fn add_to(&self, encoder: &Encoder<'_>) -> Result<(), DeviceError> {
        self.with(|session| session.run(encoder))
    }

    fn with<T>(&self, work: impl FnOnce(&mut Session<'static>) -> T) -> T {
        work(lock(&self.session).as_mut().expect("only `drop` takes the session"))
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        _ = lock(&self.session).take().map(|session| session.free(&self.device));
    }
}
