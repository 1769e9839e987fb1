//! A loaded kernel: the few parts of its package that running it needs.
#![allow(unsafe_code, reason = "a kernel's bytes may lie in the pool")]

use core::ptr::NonNull;

use kernlet_core::Package;
use kernlet_core::backend::LoadedKernel;
use kernlet_core::bytecode::Lines;
use kernlet_core::package::{Form, Interface};

use crate::native::Native;

/// A verified kernel. Its bytes are in flash, in the pool or, with `std`, on the heap.
#[derive(Clone, Debug)]
pub struct Kernel {
    parts: [NonNull<[u8]>; 3],
    native: Option<&'static Native>,
    #[cfg(feature = "std")]
    _heap: Option<std::sync::Arc<[u8]>>,
}

// SAFETY: nothing writes the bytes while the kernel is used.
unsafe impl Send for Kernel {}
// SAFETY: as above.
unsafe impl Sync for Kernel {}

/// The interface, the code and the line table.
pub(crate) struct Parts<'a>([&'a [u8]; 3]);

impl<'a> Parts<'a> {
    pub(crate) fn of(package: &Package<'a>, form: &Form<'a>) -> Self {
        let lines = Lines::find(package.debug().unwrap_or_default(), form.kind);
        Self([package.interface().bytes(), form.bytes, lines.0])
    }

    /// Those of a kernel that runs only as native code.
    pub(crate) fn without_code(interface: Interface<'a>) -> Self {
        Self([interface.bytes(), &[], &[]])
    }

    pub(crate) fn len(&self) -> usize {
        self.0.iter().map(|part| part.len()).sum()
    }

    /// A kernel that reads the parts where they are.
    ///
    /// # Safety
    ///
    /// They stay there, unchanged, while it is used.
    pub(crate) unsafe fn in_place(&self) -> Kernel {
        let [interface, code, lines] = self.0;
        Kernel {
            parts: [interface.into(), code.into(), lines.into()],
            native: None,
            #[cfg(feature = "std")]
            _heap: None,
        }
    }

    /// A kernel that reads a copy of the parts at `home`.
    ///
    /// # Safety
    ///
    /// `home` has room for [`len`](Self::len) bytes, and nothing else touches them while the kernel is used.
    pub(crate) unsafe fn copied_to(&self, mut home: *mut u8) -> Kernel {
        // SAFETY: the parts fit one after another, and stay there.
        unsafe {
            let copy = |part: &[u8]| {
                let start = home;
                start.copy_from_nonoverlapping(part.as_ptr(), part.len());
                home = start.add(part.len());
                core::slice::from_raw_parts(start, part.len())
            };
            Parts(self.0.map(copy)).in_place()
        }
    }

    /// A kernel that owns a copy of the parts.
    #[cfg(feature = "std")]
    pub(crate) fn on_heap(&self) -> Kernel {
        let heap = std::sync::Arc::<[u8]>::from(self.0.concat());
        let mut rest = &*heap;
        let parts = self.0.map(|part| NonNull::from_ref(rest.split_off(..part.len()).unwrap_or_default()));
        Kernel { parts, native: None, _heap: Some(heap) }
    }
}

impl Kernel {
    pub(crate) fn with_native(self, native: Option<&'static Native>) -> Self {
        Self { native, ..self }
    }

    pub(crate) fn native(&self) -> Option<&'static Native> {
        self.native
    }

    /// The bytes of its form.
    pub fn code(&self) -> &[u8] {
        // SAFETY: every constructor requires or ensures that the parts outlive the kernel's use.
        unsafe { self.parts[1].as_ref() }
    }

    /// The source lines of its instructions.
    pub fn lines(&self) -> Lines<'_> {
        // SAFETY: as in `code`.
        Lines(unsafe { self.parts[2].as_ref() })
    }

    /// The invocations in one of its workgroups.
    pub fn invocations(&self) -> u32 {
        let [x, y, z] = self.interface().workgroup_size();
        x * y * z
    }
}

impl LoadedKernel for Kernel {
    fn interface(&self) -> Interface<'_> {
        // SAFETY: as in `code`.
        Interface::new(unsafe { self.parts[0].as_ref() })
    }
}
