//! What measured images share: start-up, a static device, and counts of instructions and stack.
//!
//! An image's `build.rs` prints `cargo::rustc-link-arg=-Trig.x`.
#![no_std]

#[cfg(feature = "figures")]
mod measure;
#[cfg(target_arch = "arm")]
mod sections;

#[cfg(target_arch = "arm")]
#[doc(hidden)]
pub use cortex_m_rt::entry;
#[cfg(feature = "figures")]
use defmt_semihosting as _;
#[cfg(all(feature = "figures", target_arch = "arm"))]
pub use measure::stack_depth;
#[cfg(all(feature = "figures", target_abi = "eabihf"))]
pub use measure::timer::has_dsp;
#[cfg(feature = "figures")]
pub use measure::{figure, instructions};
#[cfg(target_arch = "riscv32")]
use riscv as _;
#[cfg(target_arch = "riscv32")]
#[doc(hidden)]
pub use riscv_rt::entry;
#[cfg(feature = "sections")]
pub use sections::longest_section;
#[doc(hidden)]
pub use {kernlet_core, kernlet_soft, static_cell};

/// Makes a `fn() -> Result<bool>` the whole program. The emulator exits with 0 if it gives `Ok(true)`.
#[macro_export]
macro_rules! main {
    ($run:path) => {
        #[$crate::entry]
        fn main() -> ! {
            $crate::exit($run())
        }
    };
}

/// Declares `fn open() -> Result<&'static Device<Software<$engine>>>`, with everything in statics.
///
/// Sizes are in bytes, and `tables` are the capacities of `Tables`.
#[macro_export]
macro_rules! device {
    ($engine:ty, pool: $pool:expr, scratch: $scratch:expr, tables: [$($capacity:expr),*]) => {
        /// The device passes through the stack on its way to its static, so this frame must not last.
        #[inline(never)]
        fn open()
        -> $crate::kernlet_core::Result<&'static $crate::kernlet_core::Device<$crate::kernlet_soft::Software<$engine>>> {
            use $crate::kernlet_core::{Config, Device, Error, Tables};
            use $crate::kernlet_soft::{Options, Software};
            use $crate::static_cell::{ConstStaticCell, StaticCell};

            static POOL: ConstStaticCell<[u32; $pool / 4]> = ConstStaticCell::new([0; _]);
            static SCRATCH: ConstStaticCell<[u32; $scratch / 4]> = ConstStaticCell::new([0; _]);
            static TABLES: ConstStaticCell<Tables<Software<$engine>, $({ $capacity }),*>> =
                ConstStaticCell::new(Tables::new());
            static DEVICE: StaticCell<Device<Software<$engine>>> = StaticCell::new();

            let (Some(pool), Some(scratch), Some(tables), Some(home)) =
                (POOL.try_take(), SCRATCH.try_take(), TABLES.try_take(), DEVICE.try_uninit())
            else {
                return Err(Error::Unavailable("opened twice"));
            };
            let backend = Software::borrowing(<$engine>::default(), pool, scratch, Options::new());
            Ok(home.write(Device::new(backend, tables, &Config::DEFAULT)?))
        }
    };
}

/// Ends the program, with its verdict as the emulator's exit status.
pub fn exit(outcome: kernlet_core::Result<bool>) -> ! {
    #[cfg(feature = "report")]
    if let Err(error) = &outcome {
        defmt::error!("{}", error);
    }
    // The error is kept, so that the code which fills it in is measured too.
    let passed = matches!(core::hint::black_box(&outcome), Ok(true));
    semihosting::process::exit(i32::from(!passed))
}

#[cfg(feature = "figures")]
#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    if cfg!(feature = "report") {
        defmt::error!("{}", defmt::Display2Format(info));
    }
    semihosting::process::exit(101)
}

#[cfg(not(feature = "figures"))]
#[allow(unsafe_code, reason = "declares a function that nothing defines")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    unsafe extern "C" {
        /// The link succeeds only if the linker can drop this handler, because nothing reaches it.
        safe fn a_panic_is_reachable() -> !;
    }
    a_panic_is_reachable()
}
