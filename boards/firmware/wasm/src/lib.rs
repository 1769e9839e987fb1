//! The self-test as WebAssembly, with no imports. Each export gives 1 if it passes, and may be called once.
#![no_std]
#![allow(unsafe_code, reason = "names its exports")]

use kernlet_core::{Config, Device, Tables};
use kernlet_soft::{FixedPoint, Float, Options, Software};
use static_cell::ConstStaticCell;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    core::arch::wasm32::unreachable()
}

macro_rules! export {
    ($name:ident, $engine:ty) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> bool {
            static POOL: ConstStaticCell<[u32; 1024]> = ConstStaticCell::new([0; _]);
            static SCRATCH: ConstStaticCell<[u32; 4096]> = ConstStaticCell::new([0; _]);
            static TABLES: ConstStaticCell<Tables<Software<$engine>, 4, 2, 8>> =
                ConstStaticCell::new(Tables::new());

            let backend =
                Software::borrowing(<$engine>::default(), POOL.take(), SCRATCH.take(), Options::new());
            Device::new(backend, TABLES.take(), &Config::DEFAULT).and_then(|device| selftest::$name(&device))
                == Ok(true)
        }
    };
}

export!(fixed_point, FixedPoint);
export!(floats, Float);
