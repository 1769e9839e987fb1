//! Bundles: commands that are validated and recorded once, and replayed with or without changes.
#![allow(unsafe_code, reason = "hands validated commands to the backend to record")]

use core::cell::Cell;

use super::ops::{CHUNK, Head, Link, List, Op};
use super::state::{Body, State};
use super::validate::{interface, params_size};
use super::{Device, Encoder};
use crate::args::Value;
use crate::backend::{Backend, Command};
use crate::sync::Guard;
use crate::table::Key;
use crate::tensor::{Part, Traits, View};
use crate::{Arg, AsArg, Bundle, Element, Error, Resource, Result, Tensor};

#[derive(Clone, Copy, Debug)]
enum Edit<'a> {
    Tensor { old: View, new: View, same_shape: bool },
    Params { dispatch: usize, arg: Arg<'a> },
}

/// Something that differs in one replay of a bundle. The bundle itself stays as it was recorded.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a>(Edit<'a>);

impl<'a> Change<'a> {
    /// Uses `new`, of the same shape, wherever the bundle uses `old` or a view within it.
    pub fn tensor<T: Element>(old: Tensor<T>, new: Tensor<T>) -> Self {
        Self(Edit::Tensor { old: old.view, new: new.view, same_shape: old.shape() == new.shape() })
    }

    /// Gives new [`Params`](crate::Params) to one dispatch, counted from 0 in the order of recording.
    ///
    /// If the dispatch has several, say which with [`Named`](crate::Named).
    pub fn params(dispatch: usize, params: &'a impl AsArg) -> Self {
        Self(Edit::Params { dispatch, arg: params.as_arg() })
    }
}

/// Commands that no bundle owns yet. They are freed unless one comes to.
struct Draft<'a, B: Backend> {
    device: &'a Device<B>,
    list: Cell<List>,
}

impl<B: Backend> Drop for Draft<'_, B> {
    fn drop(&mut self) {
        self.device.state.lock().ops.release(self.list.get());
    }
}

impl<B: Backend> Device<B> {
    /// Records the commands that `commands` gives to its encoder, and runs none of them.
    pub fn record(&self, commands: impl FnOnce(&Encoder<'_, B>) -> Result<()>) -> Result<Bundle> {
        let draft = Draft { device: self, list: Cell::new(List::EMPTY) };
        commands(&Encoder::new(self, Some(&draft.list)))?;
        let bundle = self.seal(draft.list.get())?;
        draft.list.set(List::EMPTY);
        Ok(bundle)
    }

    fn seal(&self, list: List) -> Result<Bundle> {
        let walk = |take: &mut dyn FnMut(&Command<'_, B>) -> Result<()>| {
            let mut at = list.first;
            while at != Link::END {
                let state = self.state.lock();
                self.with_command(state, &mut at, false, &mut *take).transpose()?;
            }
            Ok(())
        };
        let record = |_| {
            self.state.lock().pin_objects(list.first)?;
            // SAFETY: every command passed `validate`, its objects are pinned, and a replay is admitted only while
            // all that it uses lives.
            let recorded = unsafe { self.backend.record(&walk) };
            let mut state = self.state.lock();
            state.count_pins(list.first, -1);
            self.settle(state);
            Ok(Body::Bundle(list, recorded?))
        };
        self.make(0, "", &record).map(Bundle)
    }

    /// Queues a bundle's commands. It is an error if anything that they use has been freed.
    pub fn replay(&self, bundle: Bundle) -> Result<()> {
        let key = self.key(bundle.0, Resource::Bundle)?;
        self.add(None, true, &|state, list| state.ops.push(list, Op::Head(Head::Replay(key)))).map(drop)
    }

    /// Queues a copy of a bundle's commands with other tensors or parameters.
    ///
    /// Nothing is allocated, but the copy takes as many `commands` slots as the bundle does, until it starts.
    pub fn replay_with(&self, bundle: Bundle, changes: &[Change<'_>]) -> Result<()> {
        if changes.is_empty() {
            return self.replay(bundle);
        }
        let key = self.key(bundle.0, Resource::Bundle)?;
        let build = |state: &mut Guard<'_, State<B>>, list: &mut List| {
            let first = state.bundle(key)?.first;
            for (index, change) in changes.iter().enumerate() {
                self.check_change(state, first, &change.0, index)?;
            }
            state.copy_changed(first, list, changes)
        };
        self.add(None, true, &build).map(drop)
    }

    /// A change that would match nothing, or only half of something, is a mistake.
    fn check_change(&self, state: &mut State<B>, first: Link, edit: &Edit<'_>, change: usize) -> Result<()> {
        let refuse = |reason| Err(Error::BadChange { change, reason });
        match edit {
            Edit::Tensor { same_shape: false, .. } => Err(Error::ShapeMismatch),
            Edit::Tensor { old, new, .. } => {
                let (old, _) = (self.part(old)?, self.part(new)?);
                let mut used = false;
                for op in state.ops.iter(first) {
                    let Op::Tensor(part) = op else { continue };
                    used |= old.holds(part);
                    if part.key == old.key && part.span().overlaps(&old.span()) && !old.holds(part) {
                        return refuse("the bundle uses a range that lies partly outside the old view");
                    }
                }
                if used { Ok(()) } else { refuse("the bundle does not use the old tensor") }
            }
            Edit::Params { dispatch, arg } => {
                let mut position = Position::default();
                let mut matches = 0;
                for op in state.ops.iter(first) {
                    if let Some((key, slot)) =
                        position.pass(op).filter(|_| position.dispatches == dispatch.wrapping_add(1))
                    {
                        let binding = interface::<B>(&mut state.objects, key)?.bindings().nth(slot);
                        matches += usize::from(binding.is_some_and(|binding| arg.fits(&binding)));
                    }
                }
                match (arg.value, matches) {
                    (Value::Tensor(_), _) => refuse("a tensor was given as parameters"),
                    #[cfg(feature = "textures")]
                    (Value::Texture(_) | Value::Sampler(_), _) => {
                        refuse("a texture or a sampler was given as parameters")
                    }
                    (_, 0) => refuse("there is no such dispatch, or it was recorded without such parameters"),
                    (_, 1) => Ok(()),
                    _ => refuse("the dispatch has several parameters, so one must be named"),
                }
            }
        }
    }
}

/// Follows a walk through ops, to tell which argument of which dispatch each one is.
#[derive(Default)]
struct Position {
    dispatches: usize,
    kernel: Option<Key>,
    /// Wraps below zero for the counts of an indirect dispatch.
    slot: usize,
    in_params: bool,
}

impl Position {
    /// Moves past `op`, and gives the kernel and slot if it starts some parameters.
    fn pass(&mut self, op: &Op) -> Option<(Key, usize)> {
        let (slot, starts) = (self.slot, !self.in_params);
        match *op {
            Op::Head(head @ (Head::Dispatch(key, _) | Head::Indirect(key))) => {
                let slot = if let Head::Indirect(_) = head { usize::MAX } else { 0 };
                *self = Self { dispatches: self.dispatches + 1, kernel: Some(key), slot, in_params: false };
            }
            Op::Head(_) => self.kernel = None,
            Op::Tensor(_) => self.slot = slot.wrapping_add(1),
            Op::Params(_, left) => {
                self.in_params = usize::from(left) > CHUNK;
                self.slot += usize::from(!self.in_params);
                return self.kernel.filter(|_| starts).map(|key| (key, slot));
            }
        }
        None
    }
}

impl Arg<'_> {
    fn fits(&self, binding: &crate::package::Binding<'_>) -> bool {
        #[cfg(feature = "textures")]
        if binding.role != crate::package::Role::Buffer {
            return false;
        }
        self.name.is_none() || self.names(binding)
    }
}

impl Part {
    fn holds(&self, part: &Self) -> bool {
        self.key == part.key && self.span().contains(&part.span())
    }

    /// The same place in `new` as this has in `old`.
    fn moved(&self, old: &Self, new: &Self) -> Self {
        let mut part = new.narrow(self.offset - old.offset, self.len);
        part.traits |= self.traits & (Traits::IN_PLACE | Traits::SPARSE | Traits::SCRATCH | Traits::SAMPLED);
        if self.offset + self.len < old.offset + old.len {
            part.traits |= self.traits & Traits::PADDED;
        }
        Self { element: self.element, used: self.used, ..part }
    }
}

impl<B: Backend> State<B> {
    /// Pins every object that the commands use, unless one has been freed.
    fn pin_objects(&mut self, first: Link) -> Result<()> {
        for (key, resource) in self.ops.objects(first) {
            self.objects.get(key).ok_or(Error::StaleHandle(resource))?;
        }
        self.count_pins(first, 1);
        Ok(())
    }

    fn count_pins(&mut self, first: Link, change: i32) {
        for (key, _) in self.ops.objects(first) {
            if let Some(object) = self.objects.at(key.index()) {
                object.pins = object.pins.wrapping_add_signed(change);
            }
        }
    }

    fn copy_changed(&mut self, mut at: Link, list: &mut List, changes: &[Change<'_>]) -> Result<()> {
        let mut position = Position::default();
        let mut replaced = false;
        while let Some(mut op) = self.ops.next(&mut at).copied() {
            if let Some((key, slot)) = position.pass(&op) {
                let binding = interface::<B>(&mut self.objects, key)?.bindings().nth(slot);
                let new = binding.and_then(|binding| {
                    changes.iter().find_map(|change| match change.0 {
                        Edit::Params { dispatch, arg: arg @ Arg { value: Value::Bytes(bytes), .. } } => {
                            (dispatch + 1 == position.dispatches && arg.fits(&binding))
                                .then_some((binding, bytes))
                        }
                        _ => None,
                    })
                });
                replaced = new.is_some();
                if let Some((binding, bytes)) = new {
                    params_size(&binding, bytes.len()).map_err(|problem| binding.error(slot, problem))?;
                    Op::params(bytes).try_for_each(|op| self.ops.push(list, op))?;
                }
            }
            match &mut op {
                Op::Params(..) if replaced => continue,
                Op::Tensor(part) => {
                    let moved = changes.iter().find_map(|change| match &change.0 {
                        Edit::Tensor { old, new, .. } if old.part.holds(part) => {
                            Some(part.moved(&old.part, &new.part))
                        }
                        _ => None,
                    });
                    *part = moved.unwrap_or(*part);
                }
                Op::Head(_) | Op::Params(..) => {}
            }
            self.ops.push(list, op)?;
        }
        Ok(())
    }
}
