//! Helpers for the tests of programs that use Kernlet.
//!
//! ```
//! # #[cfg(feature = "compiler")] {
//! use kernlet::testing::{Backends, Tolerance, assert_close};
//!
//! Backends::all().run(|device| {
//!     let halve = device.compile(
//!         "@group(0) @binding(0) var<storage, read_write> x: array<f32>;
//!          @compute @workgroup_size(3) fn halve(@builtin(local_invocation_index) i: u32) { x[i] /= 2; }",
//!     )?;
//!     let x = device.tensor_from(&[1.0f32, 2.0, 3.0])?;
//!     device.run(halve, x, kernlet::Grid::groups(1))?;
//!     assert_close(device, x, &[0.5, 1.0, 1.5], Tolerance::absolute(1e-4));
//!     Ok(())
//! });
//! # }
//! ```

mod backends;
mod compare;
mod leaks;
mod missing;
mod number;
mod print;
mod timeline;

pub use backends::{Backends, is_present};
pub use compare::{Mismatch, Tolerance, assert_close, compare};
pub use leaks::LeakGuard;
pub use missing::skip;
pub use print::{format_array, format_tensor};
pub use timeline::{Span, Timeline};
