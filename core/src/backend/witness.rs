//! How a kernel on a GPU shows that it ran, where the driver cannot say that a watchdog killed it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{Fault, Piece, Ticket};
use crate::logging::warning;
use crate::package::{BindingKind, Interface};
use crate::{Error, Label, Limits, MAX_BINDINGS, Result};

/// The storage buffer that a watched kernel takes after all its others, for one piece of a dispatch.
///
/// The kernel adds the first three vectors to its built-in values, so that it sees those of the whole dispatch.
/// Each workgroup adds 1 to `finished` once all its invocations have ended. Only the host reads the rest.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Witness {
    first_group: [u32; 3],
    finished: u32,
    first_invocation: [u32; 4],
    other_groups: [u32; 4],
    /// The workgroups that were asked for. For an indirect dispatch the GPU copies them here.
    counts: [u32; 4],
    ticket: Ticket,
    name: [u8; 32],
}

impl Witness {
    /// Its size.
    pub const BYTES: usize = size_of::<Self>();
    /// Where `counts` starts, and so the bytes that a kernel binds.
    pub const COUNTS: usize = core::mem::offset_of!(Self, counts);
    /// How many a submission can hold.
    pub const PER_SUBMISSION: usize = 256;

    /// For a piece of a direct dispatch, or with none for a whole indirect one. `size` is that of a workgroup.
    pub fn new(kernel: &str, size: [u32; 3], piece: Option<Piece>, ticket: Ticket) -> Self {
        let Piece { first, counts, whole } = piece.unwrap_or_default();
        let vector = |of: &dyn Fn(usize) -> u32| [of(0), of(1), of(2), 0];
        let mut name = [0; 32];
        name.iter_mut().zip(kernel.bytes()).for_each(|(to, from)| *to = from);
        Self {
            first_group: first,
            finished: 0,
            first_invocation: vector(&|axis| first[axis].wrapping_mul(size[axis])),
            other_groups: vector(&|axis| whole[axis] - counts[axis]),
            counts: vector(&|axis| counts[axis]),
            ticket,
            name,
        }
    }

    /// Judges the `count` witnesses of a submission that has finished. `read` fetches each by its number.
    pub fn first_fault(
        count: usize,
        mut read: impl FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<Option<Fault>> {
        let mut witness = Self::default();
        for n in 0..count {
            read(n, bytemuck::bytes_of_mut(&mut witness))?;
            let Self { finished, counts: [x, y, z, _], ticket, name, .. } = witness;
            let groups = x.wrapping_mul(y).wrapping_mul(z);
            if finished != groups {
                let error = Error::Killed { kernel: Label::from_bytes(&name), finished, groups };
                return Ok(Some(Fault { from: ticket, error }));
            }
        }
        Ok(None)
    }

    /// Has `rewrite` give a kernel's code a witness, as the storage buffer of this number. The kernel also gets a
    /// number that no other has. Gives `None`, with a warning, if the driver has no binding to spare.
    pub fn add_to<T>(
        interface: &Interface<'_>,
        bounds_loops: bool,
        limits: &Limits,
        rewrite: impl FnOnce(u32) -> Option<T>,
    ) -> Option<(T, u64)> {
        static KERNELS: AtomicUsize = AtomicUsize::new(0);
        let storage = interface.bindings().filter(|binding| binding.kind == BindingKind::Storage).count();
        let [storage, all] = [storage, interface.bindings().len()].map(|own| own + usize::from(bounds_loops));
        let has_room = storage < limits.storage_bindings as usize && all < MAX_BINDINGS;
        let code = has_room.then(|| rewrite(storage as u32)).flatten();
        if code.is_none() {
            warning!(
                "kernel `{}` cannot be watched: it runs whole, and reads as done if it is killed",
                interface.name()
            );
        }
        code.map(|code| (code, KERNELS.fetch_add(1, Relaxed) as u64))
    }
}
