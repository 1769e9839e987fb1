//! Loading kernels, and the life of every object: made by the backend, freed now, destroyed once idle.
#![allow(unsafe_code, reason = "hands a checked package to the backend")]

use super::Device;
use super::deadline::{Attempt, Deadline};
use super::state::{Body, Hold, Object};
use crate::backend::{Backend, Space, Span};
use crate::logging::debug;
use crate::package::{BindingKind, PackageError};
use crate::table::{Id, Key};
use crate::{Error, Features, Kernel, Label, Limit, Package, Resource, Result, Setting};

impl<B: Backend> Device<B> {
    /// Checks that this device could load `package`, and changes nothing.
    #[inline(never)]
    pub fn check(&self, package: &Package<'_>) -> Result<()> {
        let (form, interface) = (self.backend.form(package)?, package.interface());
        let immediates = interface.bindings().any(|binding| binding.kind == BindingKind::Immediate);
        self.require(form.features | if immediates { Features::IMMEDIATES } else { Features::empty() })?;
        self.capabilities.limits.check(&interface)?;
        #[cfg(feature = "std")]
        if form.features.contains(Features::LOOP_BOUND) {
            crate::backend::LoopReport::check_room(&self.capabilities.limits, &interface)?;
        }
        Limit::Scratch.check(interface.label(), form.scratch, self.capabilities.limits.scratch)?;
        match self.capabilities.fraction_bits {
            Some(device) if device != form.fraction_bits => {
                Err(PackageError::FractionBits { package: form.fraction_bits, device }.into())
            }
            _ => Ok(()),
        }
    }

    /// Loads a compiled kernel. If that fails, the kernels that are loaded stay as they are.
    #[inline(never)]
    pub fn load(&self, package: &Package<'_>) -> Result<Kernel> {
        self.check(package)?;
        let id = self.make(self.backend.kernel_home(package), "kernel code", &|home| {
            // SAFETY: `check` passed, and `make` gives the home to this kernel alone for all of its life.
            unsafe { self.backend.load(package, home) }.map(Body::Kernel)
        })?;
        debug!("loaded kernel `{}`", package.interface().label());
        Ok(Kernel(id))
    }

    /// Whether `kernel` is this device's, and has not been freed.
    pub fn is_loaded(&self, kernel: Kernel) -> bool {
        self.key(kernel.0, Resource::Kernel).is_ok_and(|key| self.state.lock().objects.get(key).is_some())
    }

    /// Adds an owner to a kernel, so that it takes one more [`Device::free`] to unload it.
    pub fn retain(&self, kernel: Kernel) -> Result<()> {
        let key = self.key(kernel.0, Resource::Kernel)?;
        self.state.lock().objects.get(key).ok_or(Error::StaleHandle(Resource::Kernel))?.owners += 1;
        Ok(())
    }

    /// Makes an object, with `home_len` idle bytes of the pool that only it will touch.
    #[inline(never)]
    pub(super) fn make(
        &self,
        home_len: usize,
        label: &str,
        body: &dyn Fn(Span) -> Result<Body<B>>,
    ) -> Result<Id> {
        self.persist(Deadline::new(true), |state| {
            state.alive()?;
            let waiting = state.objects.is_full() && state.dying > 0;
            Ok(if waiting { Attempt::After(state.queue.issued) } else { Attempt::Ready(()) })
        })?;
        let (mut home, mut span) = (Key::NONE, Span { space: Space::Pool, offset: 0, len: 0 });
        if home_len > 0 {
            (home, span) = self.state.lock().allocate(home_len, Label::new(label))?;
        }
        let made = self.make_at(home, span, body);
        if made.is_err() {
            self.state.lock().remove_tensor(home);
        }
        made
    }

    #[inline(never)]
    fn make_at(&self, home: Key, span: Span, body: &dyn Fn(Span) -> Result<Body<B>>) -> Result<Id> {
        if span.len > 0 {
            self.hold(home, Hold::Leased, true)?;
        }
        let object = Object {
            body: body(span)?,
            last_use: 0,
            home,
            owners: 1,
            pins: 0,
            #[cfg(feature = "std")]
            poisoned: false,
        };
        let mut state = self.state.lock();
        let (inserted, capacity) = (state.objects.insert(object), state.objects.capacity());
        // An object that found no room is dropped outside the lock.
        drop(state);
        inserted
            .map(|key| Id { device: self.id, key })
            .map_err(|_| Error::Full { setting: Setting::Objects, capacity })
    }

    pub(crate) fn free_object(&self, id: Id, resource: Resource) -> Result<()> {
        let key = self.key(id, resource)?;
        let mut state = self.state.lock();
        let object = state.objects.get(key).ok_or(Error::StaleHandle(resource))?;
        object.owners -= 1;
        if object.owners == 0 {
            state.objects.revoke(key);
            state.dying += 1;
            self.settle(state);
        }
        Ok(())
    }
}
