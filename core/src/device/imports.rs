//! Tensors over memory from outside. While its producer has such memory, the tensor is held as a leased one is.
#![allow(unsafe_code, reason = "reads imported memory, and hands it to the backend")]

use core::fmt;
use std::sync::Arc;

use super::Device;
use super::state::Hold;
use crate::backend::{Backend, External, Route};
use crate::shape::Shape;
use crate::tensor::{Traits, aligned};
use crate::{ElementType, Error, Result, Tensor, TensorOptions, Usage};

/// Memory from outside, such as a camera's buffer, as a tensor that kernels read. See [`Device::import`].
///
/// Dropping it waits for the work that reads it, and frees the tensor.
pub struct Imported<'a, B: Backend> {
    device: &'a Device<B>,
    memory: Arc<dyn External>,
    route: Route,
    /// The whole words where they lie, if the backend reaches them.
    source: Option<Tensor<u8>>,
    /// The same tensor, or its copy in the pool.
    words: Tensor<u8>,
    is_acquired: bool,
}

impl<B: Backend> Device<B> {
    /// Imports a `kernlet::Mapping`. Do it once for each buffer, at set-up.
    ///
    /// It takes one of the `tensors`. Unless it is [read in place](Route::InPlace), it takes its size of the pool, and
    /// may take a second.
    pub fn import(&self, memory: impl External) -> Result<Imported<'_, B>> {
        let memory: Arc<dyn External> = Arc::new(memory);
        let (start, len) = (memory.bytes().as_ptr().expose_provenance(), memory.bytes().len());
        if len == 0 {
            return Err(Error::Operand("imported memory needs at least one byte"));
        }
        aligned(start, 4)?;
        let (shape, len) = Shape::new(&[len.next_multiple_of(4)], 1)?;
        let usage = Usage::STORAGE_READ | Usage::COPY_SRC;
        let source = Tensor::new(self.borrow(start, len, ElementType::U8, usage)?, shape);
        // SAFETY: the memory is forgotten once, when no work uses it.
        let route = unsafe { self.backend.import(&memory) };
        let mut imported =
            Imported { device: self, memory, route, source: Some(source), words: source, is_acquired: true };
        if route != Route::InPlace {
            let options = TensorOptions::labelled("imported").usage(usage | Usage::COPY_DST);
            imported.words = self.tensor_with([len], &options)?;
        }
        if let Route::HostCopy(_) = route {
            imported.source = None;
            self.free(source)?;
        }
        imported.hold(true).map(|()| imported)
    }
}

impl<B: Backend> Imported<'_, B> {
    /// Its bytes, which kernels and copies may read while it is [acquired](Self::acquire). A bundle may be recorded
    /// at any time.
    pub fn tensor(&self) -> Tensor<u8> {
        let len = self.memory.bytes().len();
        let mut tensor = self.words.view(0, [len]).unwrap_or(self.words);
        tensor.view.part.allowed -= Usage::COPY_DST;
        tensor.view.part.traits |= Traits::PADDED;
        tensor
    }

    /// Whether this device copies it, and why.
    pub const fn route(&self) -> Route {
        self.route
    }

    /// Says that its producer has filled it, and will leave it alone until it is [released](Self::release).
    ///
    /// It allocates nothing. After an error the producer still has it.
    pub fn acquire(&mut self) -> Result<()> {
        if self.is_acquired {
            return Err(Error::Operand("the imported memory is acquired already: release it first"));
        }
        if self.is_read_by_host() {
            self.memory.set_host_reading(true)?;
        }
        self.device.let_go(self.words.view.part.key, None);
        self.is_acquired = true;
        let copied = match self.source {
            None => {
                let bytes = self.memory.bytes().cast().as_ptr();
                // SAFETY: the memory has these words, and its producer has finished.
                self.device.write(self.words, unsafe { core::slice::from_raw_parts(bytes, self.words.len()) })
            }
            Some(source) if self.route == Route::DeviceCopy => self.device.copy(source, self.words),
            Some(_) => Ok(()),
        };
        copied.inspect_err(|_| _ = self.release())
    }

    /// Waits for the work that reads it, after which it may go back to its producer.
    ///
    /// It does not wait once a [`Fence`](crate::Fence) of that work has finished. After [`Error::DeviceLost`] the memory
    /// may go back too.
    pub fn release(&mut self) -> Result<()> {
        self.end(true)
    }

    /// Like [`release`](Self::release), but where that would wait this starts the work and gives [`Error::WouldBlock`].
    pub fn try_release(&mut self) -> Result<()> {
        self.end(false)
    }

    fn end(&mut self, blocking: bool) -> Result<()> {
        if !self.is_acquired {
            return Ok(());
        }
        self.hold(blocking)?;
        if self.is_read_by_host() { self.memory.set_host_reading(false) } else { Ok(()) }
    }

    /// Waits until no work uses the tensor, and admits none from then on.
    fn hold(&mut self, blocking: bool) -> Result<()> {
        let key = self.words.view.part.key;
        self.device.hold(key, Hold::Writer, blocking)?;
        self.device.state.lock().tensor(key)?.hold = Hold::Leased;
        self.is_acquired = false;
        Ok(())
    }

    fn is_read_by_host(&self) -> bool {
        self.source.is_none() || self.device.is_software()
    }
}

impl<B: Backend> Drop for Imported<'_, B> {
    fn drop(&mut self) {
        match self.release() {
            // A GPU's backend keeps the memory until it has shut down.
            Err(Error::DeviceLost) => {}
            Err(_) if self.is_acquired => core::mem::forget(self.memory.clone()),
            _ => {
                if let Ok(tensor) = self.device.state.lock().tensor(self.words.view.part.key) {
                    tensor.hold = Hold::NONE;
                }
                // The two may be one tensor, whose second free is refused.
                [self.words].into_iter().chain(self.source).for_each(|tensor| _ = self.device.free(tensor));
                if !matches!(self.route, Route::HostCopy(_)) {
                    // SAFETY: the work that used it has finished, and its tensor is gone.
                    unsafe { self.device.backend.forget(&self.memory) };
                }
            }
        }
    }
}

impl<B: Backend> fmt::Debug for Imported<'_, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Imported({} bytes, {})", self.memory.bytes().len(), self.route)
    }
}
