//! What is particular to GLES, on a real driver. The suite that all backends share is in the root package.

mod boards;
mod cache;
mod faults;
mod foreign;
#[path = "../../../tests/common/faults/mod.rs"]
mod harness;
mod layer;
mod quirks;
mod spy;
mod start;
mod sweep;
mod textures;
mod threads;
mod work;

use harness::{driver, need_driver, skip};
use kernlet_core::backend::GpuOptions;
use kernlet_core::package::{Binding, BindingKind, Form, FormKind, PackageWriter};
use kernlet_core::{Access, Error, Features, Grid, Kernel, Package, Params, Result};

use crate::{Extensions, Gles, Options};

type Device = kernlet_core::Device<Gles>;

fn has_driver() -> bool {
    static FOUND: std::sync::OnceLock<Result<()>> = std::sync::OnceLock::new();
    harness::is_present("gles", *FOUND.get_or_init(|| crate::adapters().map(drop)))
}

fn options() -> Options {
    options_with(|_| {})
}

fn options_with(change: impl FnOnce(&mut GpuOptions)) -> Options {
    let mut options = Options::default();
    (options.gpu.pool, options.gpu.staging) = (1 << 20, 64 << 10);
    change(&mut options.gpu);
    options
}

/// Every way to reach memory: as the adapter prefers, through a small ring, and with no extension.
fn variants() -> [Options; 3] {
    let staged =
        |depth| options_with(|gpu| (gpu.staging, gpu.force_staging, gpu.in_flight) = (4096, true, depth));
    [options(), staged(2), Options { extensions: Extensions::empty(), ..staged(1) }]
}

fn try_open(options: &Options) -> Result<Device> {
    Gles::open_through(&spy::Spy, options).map(harness::device)
}

fn open(options: &Options) -> Device {
    try_open(options).unwrap()
}

/// Loads a one-invocation kernel with a storage block `data`, then a uniform block `amount`.
fn try_kernel(device: &Device, body: &str) -> Result<Kernel> {
    try_kernel_as(device, body, Access::all())
}

fn try_kernel_as(device: &Device, body: &str, access: Access) -> Result<Kernel> {
    let source = format!(
        "#version 310 es
        layout(local_size_x = 1) in;
        layout(std430, binding = 0) buffer Data {{ uint data[]; }};
        layout(std140, binding = 0) uniform Amount {{ uvec4 amount; }};
        void main() {{ {body} }}"
    );
    let mut bindings =
        [Binding::new("data", BindingKind::Storage), Binding::new("amount", BindingKind::Uniform)];
    (bindings[0].access, bindings[0].min_size, bindings[0].stride) = (access, 4, 4);
    (bindings[1].access, bindings[1].min_size, bindings[1].binding) = (Access::READ, 4, 1);
    let form = Form::new(FormKind::Glsl, Features::empty(), source.as_bytes());
    let bytes = PackageWriter::new("add", [1; 3], 0, &bindings).form(form).finish();
    // SAFETY: the tests' kernels stay inside their bindings.
    device.load(&unsafe { Package::parse(&bytes).unwrap().assume_trusted() })
}

/// Adds `amount` to one element for each workgroup.
fn adder(device: &Device) -> Kernel {
    try_kernel(device, "if (gl_WorkGroupID.x < uint(data.length())) data[gl_WorkGroupID.x] += amount.x;")
        .unwrap()
}

/// A whole frame on a new tensor, which must give the right sums.
fn frame(device: &Device, add: Kernel, amount: u32) {
    let data = device.tensor_from(&[1u32, 2, 3]).unwrap();
    device.run(add, (data, Params(amount)), Grid::groups(3)).unwrap();
    assert_eq!(device.to_vec(data).unwrap(), [1 + amount, 2 + amount, 3 + amount]);
    device.free(data).unwrap();
}

#[track_caller]
fn assert_driver_error<T: std::fmt::Debug>(outcome: Result<T>, expected: &str, code: &str) {
    let fits =
        matches!(outcome, Err(Error::Driver { call, result }) if call == expected && result.contains(code));
    assert!(fits, "{outcome:?}");
}
