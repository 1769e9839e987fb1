//! Making, listing and freeing tensors.

use super::Device;
use super::deadline::{Attempt, Deadline};
use super::state::{Hold, State, TensorEntry};
use super::transfer::Rows;
use crate::backend::{Backend, Space, Span};
use crate::logging::debug;
use crate::shape::Shape;
use crate::table::Key;
use crate::tensor::{Part, Traits, View, aligned};
use crate::{Element, ElementType, Error, Label, PoolStats, Result, Setting, Tensor, TensorOptions, Usage};

const NEW: Traits = Traits::OWNER.union(Traits::WHOLE).union(Traits::PADDED);

/// A tensor that has not been freed.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct LiveTensor {
    /// The label that it was made with.
    pub label: Label,
    /// The bytes of the pool that it takes.
    pub bytes: usize,
}

impl<B: Backend> Device<B> {
    /// A tensor of zeros.
    pub fn tensor<T: Element>(&self, shape: impl AsRef<[usize]>) -> Result<Tensor<T>> {
        self.tensor_with(shape, &TensorOptions::default())
    }

    /// A tensor of zeros, with a label or fewer usages.
    pub fn tensor_with<T: Element>(
        &self,
        shape: impl AsRef<[usize]>,
        options: &TensorOptions<'_>,
    ) -> Result<Tensor<T>> {
        let (shape, len) = Shape::new(shape.as_ref(), size_of::<T>())?;
        Ok(Tensor::new(self.create(len, T::TYPE, options, None)?, shape))
    }

    /// A tensor of one axis that holds a copy of `data`.
    pub fn tensor_from<T: Element>(&self, data: &[T]) -> Result<Tensor<T>> {
        let (shape, len) = Shape::new(&[data.len()], size_of::<T>())?;
        let view = self.create(len, T::TYPE, &TensorOptions::default(), Some(bytemuck::cast_slice(data)))?;
        Ok(Tensor::new(view, shape))
    }

    /// A read-only tensor of one axis over `data`, such as weights in flash.
    ///
    /// The software backend reads it where it lies, outside the pool; a GPU uploads it to the pool once.
    /// Its address and its length in bytes must be multiples of 4.
    pub fn tensor_static<T: Element>(&self, data: &'static [T]) -> Result<Tensor<T>> {
        let (shape, len) = Shape::new(&[data.len()], size_of::<T>())?;
        let address = if len == 0 { 0 } else { data.as_ptr().expose_provenance() };
        aligned(len, 4)?;
        aligned(address, 4)?;
        let options = TensorOptions::default().usage(Usage::READ_ONLY);
        if !self.is_software() {
            return Ok(Tensor::new(
                self.create(len, T::TYPE, &options, Some(bytemuck::cast_slice(data)))?,
                shape,
            ));
        }
        Ok(Tensor::new(self.borrow(address, len, T::TYPE, options.usage)?, shape))
    }

    /// A tensor outside the pool.
    #[inline(always)]
    pub(super) fn borrow(
        &self,
        address: usize,
        len: usize,
        element: ElementType,
        allowed: Usage,
    ) -> Result<View> {
        let (key, _) = self.state.lock().allocate(0, Label::EMPTY)?;
        let span = Span { space: Space::Borrowed, offset: address, len };
        Ok(View { device: self.id, part: Part { allowed, ..Part::new(key, span, element, NEW) } })
    }

    /// How full the pool is.
    pub fn pool_stats(&self) -> PoolStats {
        self.state.lock().pool.stats()
    }

    /// The tensors that have not been freed.
    pub fn live_tensors(&self) -> impl Iterator<Item = LiveTensor> {
        let extent = self.state.lock().tensors.extent();
        (0..extent).filter_map(|index| {
            let mut state = self.state.lock();
            Some(LiveTensor { label: state.tensors.at(index)?.label, bytes: state.pool.block(index).1 })
        })
    }

    #[inline(never)]
    fn create(
        &self,
        len: usize,
        element: ElementType,
        options: &TensorOptions<'_>,
        data: Option<&[u8]>,
    ) -> Result<View> {
        if options.usage.is_empty() || Usage::from_bits(options.usage.bits()).is_none() {
            return Err(Error::BadUsage);
        }
        let (key, span) = self.state.lock().allocate(len, Label::new(options.label))?;
        let mut view = View { device: self.id, part: Part::new(key, span, element, NEW) };
        self.initialise(&view, data).inspect_err(|_| self.state.lock().remove_tensor(key))?;
        debug!("made a tensor of {} bytes at offset {}", len, span.offset);
        view.part.allowed = options.usage;
        Ok(view)
    }

    /// Leaves no byte that a kernel can see as it was, padding included.
    fn initialise(&self, view: &View, data: Option<&[u8]>) -> Result<()> {
        let part = &view.part;
        let zeros_from = if data.is_some() { part.len & !3 } else { 0 };
        if zeros_from < part.len {
            let zeros = part.narrow(zeros_from, part.len - zeros_from);
            self.add(None, true, &|state, list| state.build_fill(list, &zeros, 0))?;
        }
        data.map_or(Ok(()), |bytes| self.write_view(view, Rows::packed(bytes), true))
    }

    pub(crate) fn free_tensor(&self, view: &View) -> Result<()> {
        let part = self.part(view)?;
        self.persist(Deadline::new(false), |state| {
            match state.tensor(part.key)?.hold {
                _ if !part.traits.contains(Traits::OWNER) => return Err(Error::NotOwner),
                Hold::Leased => return Err(Error::Leased),
                Hold::NONE => state.remove_tensor(part.key),
                _ => return Ok(Attempt::BUSY),
            }
            Ok(Attempt::Ready(()))
        })
    }
}

impl<B: Backend> State<B> {
    /// Takes a slot and a range of the pool, whose bytes are as their last tensor left them.
    pub(super) fn allocate(&mut self, len: usize, label: Label) -> Result<(Key, Span)> {
        self.alive()?;
        let last_use = if len == 0 { 0 } else { self.last_freed_use };
        let entry = TensorEntry {
            last_use,
            last_write: 0,
            hold: Hold::NONE,
            poisoned: false,
            #[cfg(feature = "std")]
            sentinels: None,
            #[cfg(feature = "std")]
            writers: Default::default(),
            label,
        };
        let full = Error::Full { setting: Setting::Tensors, capacity: self.tensors.capacity() };
        let key = self.tensors.insert(entry).map_err(|_| full)?;
        let offset = self.pool.allocate(key.index(), len).inspect_err(|_| self.remove_tensor(key))?;
        Ok((key, Span { space: Space::Pool, offset, len }))
    }
}
