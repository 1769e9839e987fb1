//! Kernels, commands and bundles.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use kernlet::compiler::{Options, Source};
use kernlet::{DeviceError, Grid, MAX_BINDINGS, Package};
use kernlet_owned::{self as owned, Bundle, Kernel};

use crate::handles::{self, BadHandle, Handle, Object, make};
use crate::pointers::{optional_text, slice, text};
use crate::status::{Status, call};

/// What one of a kernel's bindings is given: a tensor, or else the bytes of a uniform or immediate block.
#[repr(C)]
pub struct Argument {
    /// The tensor, or 0.
    pub tensor: Handle,
    /// The block, laid out as WGSL has it. It is copied during the call.
    pub params: *const c_void,
    /// The block's size.
    pub size: usize,
}

/// A piece of work.
#[repr(C)]
pub struct Command {
    /// A kernel, a program or a bundle. Only a kernel uses the other fields.
    pub what: Handle,
    /// One for each binding that the kernel uses, in the order of their numbers, with an immediate block last.
    pub arguments: *const Argument,
    /// How many there are.
    pub argument_count: usize,
    /// The invocations to cover along each axis. A 0 along the second or third counts as 1.
    pub grid: [usize; 3],
    /// If set, `grid` counts workgroups.
    pub in_workgroups: bool,
}

/// cbindgen:ignore
type Arguments<'a> = heapless::Vec<owned::Argument<'a>, MAX_BINDINGS>;

impl Command {
    /// # Safety
    ///
    /// Its pointers are null or valid.
    unsafe fn arguments(&self) -> Result<Arguments<'_>> {
        let mut arguments = Arguments::new();
        // SAFETY: the caller's promise.
        let given = unsafe { slice(self.arguments, self.argument_count, "the arguments") }?;
        for &Argument { tensor, params, size } in given {
            let argument = if params.is_null() {
                owned::Argument::Tensor(handles::tensor(tensor)?)
            } else {
                ensure!(tensor == 0, "an argument has both a tensor and parameters");
                // SAFETY: the caller's promise.
                owned::Argument::Params(unsafe { slice(params.cast(), size, "the parameters") }?)
            };
            arguments
                .push(argument)
                .map_err(|_| anyhow!("a kernel takes at most {MAX_BINDINGS} arguments"))?;
        }
        Ok(arguments)
    }

    fn with<'a>(&self, arguments: &'a Arguments<'a>) -> Result<owned::Command<'a>> {
        let extents = [self.grid[0], self.grid[1].max(1), self.grid[2].max(1)];
        let grid = if self.in_workgroups { Grid::groups(extents) } else { Grid::cover(extents) };
        match handles::object(self.what) {
            Some(Object::Kernel(kernel)) => Ok(owned::Command::Dispatch(kernel, arguments, grid)),
            Some(Object::Program(program)) => Ok(owned::Command::Run(program)),
            _ => Err(BadHandle(self.what, "kernel or program").into()),
        }
    }
}

/// Compiles WGSL for a device. `entry` names the entry point, and may be null if there is only one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernlet_kernel_compile(
    device: Handle,
    wgsl: *const c_char,
    entry: *const c_char,
    kernel: *mut Handle,
) -> Status {
    // SAFETY: the pointers are null or valid.
    unsafe {
        make(kernel, || {
            let (device, source) = (handles::device(device)?, Source::wgsl(text(wgsl, "the source")?));
            let options =
                optional_text(entry, "the entry point")?.into_iter().fold(Options::new(), Options::entry);
            Ok(Object::Kernel(Kernel::new(&device, device.compile_with(&source, &options)?)))
        })
    }
}

/// Loads a package that `kernlet compile` made. It reaches a GPU's driver, so it must be one that you trust.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernlet_kernel_load(
    device: Handle,
    package: *const c_void,
    size: usize,
    kernel: *mut Handle,
) -> Status {
    // SAFETY: the pointers are null or valid, and the caller vouches for the package.
    unsafe {
        make(kernel, || {
            let package =
                Package::parse(slice(package.cast(), size, "the package")?).map_err(DeviceError::from)?;
            let device = handles::device(device)?;
            Ok(Object::Kernel(Kernel::new(&device, device.load(&package.assume_trusted())?)))
        })
    }
}

/// Queues a command on the device that it belongs to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernlet_run(command: *const Command) -> Status {
    call(|| {
        // SAFETY: the pointer is null or valid.
        let command = &unsafe { slice(command, 1, "the command") }?[0];
        if let Some(Object::Bundle(bundle)) = handles::object(command.what) {
            return bundle.replay();
        }
        // SAFETY: so are those in it.
        let arguments = unsafe { command.arguments() }?;
        let command = command.with(&arguments)?;
        command.queue(command.device())
    })
}

/// Records kernels and programs as a bundle, which costs less to run than they do. It runs none of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernlet_bundle_record(
    device: Handle,
    commands: *const Command,
    count: usize,
    bundle: *mut Handle,
) -> Status {
    // SAFETY: the pointers are null or valid.
    unsafe {
        make(bundle, || {
            let commands = slice(commands, count, "the commands")?.iter();
            let arguments =
                commands.clone().map(|command| command.arguments()).collect::<Result<Vec<_>>>()?;
            let commands = commands.zip(&arguments).map(|(command, arguments)| command.with(arguments));
            let bundle = Bundle::record(&handles::device(device)?, &commands.collect::<Result<Vec<_>>>()?)?;
            Ok(Object::Bundle(Arc::new(bundle)))
        })
    }
}
