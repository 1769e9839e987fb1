//! The long forms of the ops, for llvmpipe.
//!
//! Mesa 22's llvmpipe, which is also lavapipe, silently ends an invocation's loops after 65,535 iterations in
//! all. So each op whose loops grow with a shape has a second kernel, in `kernels/long/`, in which a workgroup
//! shares each sum. It takes the same arguments, and is still one dispatch. Other devices never load it.

use kernlet_core::Kernel;
#[cfg(not(target_os = "none"))]
use kernlet_core::{Device, backend::Backend};

/// The most iterations that an op's usual kernel is given. The rest is for its short loops, and for the guards'.
#[cfg(not(target_os = "none"))]
const MAX_ITERATIONS: usize = 60_000;

/// Whether the device may cut loops short. A driver on top of llvmpipe, such as zink or virgl, names it too.
#[cfg(not(target_os = "none"))]
pub(crate) fn cuts_loops(device: &Device<impl Backend>) -> bool {
    let names_llvmpipe = |part: &[u8]| part.eq_ignore_ascii_case(b"llvmpipe");
    !device.is_software() && device.name().as_bytes().windows(8).any(names_llvmpipe)
}

/// Whether loops with these counts, each inside the one before, come near the cut.
#[cfg(not(target_os = "none"))]
pub(crate) fn is_long(loops: &[usize]) -> bool {
    // The test that ends a loop counts as an iteration too, of it and of each loop inside it.
    let nest = |inner: usize, (&count, depth): (&usize, usize)| {
        count.saturating_mul(inner.saturating_add(1)).saturating_add(depth)
    };
    loops.iter().rev().zip(1..).fold(0, nest) > MAX_ITERATIONS
}

/// An op's long form, if the device needs it.
pub(crate) type LongForm = crate::optional::Optional;

impl LongForm {
    /// Its kernel, if the usual one would run `loops` that are [long](is_long).
    #[cfg(not(target_os = "none"))]
    pub(crate) fn replacing(self, loops: &[usize]) -> Option<Kernel> {
        self.kernel().filter(|_| is_long(loops))
    }

    #[cfg(target_os = "none")]
    pub(crate) fn replacing(self, _: &[usize]) -> Option<Kernel> {
        None
    }
}

/// Loads the long form of this name, which firmware lacks. If that fails, it frees the kernels that follow.
macro_rules! load_long {
    ($device:expr, $name:ident, $loaded:expr) => {
        $crate::optional::load_optional!($device, $crate::long::cuts_loops($device), $name, $loaded)
    };
}

pub(crate) use load_long;
