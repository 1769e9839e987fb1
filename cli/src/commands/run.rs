//! `kernlet run`: runs a kernel once, from files to files.

use anyhow::{Result, anyhow};
use kernlet::backend::Backend;
use kernlet::compiler::Location;
use kernlet::debug::Debugger;
use kernlet::package::FormKind;
use kernlet::{Arg, Board, Device, DeviceError, Grid, Options, Package};

use crate::bindings::{Data, DataArgs, Tensors};
use crate::device::{DeviceArgs, MAX_ALIGNMENT};
use crate::kernel::{Built, Kernel, KernelArgs};
use crate::trace::{self, TraceArgs};
use crate::{output, parse};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    kernel: KernelArgs,
    /// Workgroups along each axis [default: enough along x for the elements of the first --out, or for its texels]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse::groups, required_unless_present = "outputs")]
    groups: Option<[usize; 3]>,
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    pub device: DeviceArgs,
    #[command(flatten)]
    pub trace: TraceArgs,
}

/// Everything that a run needs but its device.
pub(crate) struct Job {
    kernel: Kernel,
    data: Data,
    grid: Grid,
    /// The device that the flags ask for.
    pub options: Options,
}

/// A job whose kernel and data are on a device.
pub(crate) struct Loaded {
    pub kernel: kernlet::Kernel,
    pub grid: Grid,
    package: Vec<u8>,
    data: Data,
    tensors: Tensors,
}

pub(crate) fn execute(args: &Args) -> Result<()> {
    let run = |job: Job, device: &Device| {
        let loaded = job.load(device)?;
        let trace = args.trace.start(device)?;
        args.device.timeout().on(device).limit(|| {
            loaded.queue(device)?;
            device.finish().map_err(|error| loaded.explain(error))
        })?;
        trace::finish(trace)?;
        loaded.save(device)
    };
    if args.trace.trace.is_some() {
        let job = args.prepare_watched()?;
        let debugger = Debugger::open_with(&job.options)?;
        return run(job, &debugger);
    }
    let job = args.prepare()?;
    let device = kernlet::open_with(&job.options)?;
    run(job, &device)
}

impl Args {
    /// Reads every file. The data sizes the pool, and the kernel's interface types the data.
    pub(crate) fn prepare(&self) -> Result<Job> {
        let kernel = self.kernel.read()?;
        self.check_outputs()?;
        let outline = kernel.build(|options| options.forms(&[]))?;
        let data = self.data.read(outline.package().interface(), &outline.data_types())?;
        let grid = self.groups.map_or(data.covering_grid(), Grid::groups);
        let mut options = self.device.options(data.pool_size(MAX_ALIGNMENT))?;
        options.board = self.kernel.board;
        let stored_split = outline.package().form(FormKind::FixedBytecode).map(|form| form.fraction_bits);
        options.fraction_bits = self.kernel.fraction_bits.or(stored_split).unwrap_or(options.fraction_bits);
        Ok(Job { kernel, data, grid, options })
    }

    /// An array may replace an input, which is how one is updated in place. A trace may not.
    fn check_outputs(&self) -> Result<()> {
        let outputs: Vec<_> = self.data.output_paths().chain(self.trace.path()).collect();
        output::check(&outputs, &[&self.kernel.path])?;
        output::check(self.trace.path().as_slice(), &self.data.input_paths().collect::<Vec<_>>())
    }

    /// The same as [`prepare`](Self::prepare) for a command that needs software, and so passes over a GPU that only `KERNLET_BACKEND` names.
    pub(crate) fn prepare_watched(&self) -> Result<Job> {
        let mut job = self.prepare()?;
        job.options.backend = self.device.backend;
        Ok(job)
    }
}

impl Job {
    /// Compiles the one form that `device` runs, and holds it to the device's limits at their source lines.
    fn build<'a>(kernel: &'a Kernel, device: &Device, board: Option<Board>) -> Result<Built<'a>> {
        let (form, board) = (device.backend().capabilities().form, board.map(|board| board.name));
        let built = kernel
            .build(|options| options.device(form, *device.limits(), device.features(), board).debug(true))?;
        built.print_warnings();
        Ok(built)
    }

    pub(crate) fn load(self, device: &Device) -> Result<Loaded> {
        let built = Self::build(&self.kernel, device, self.options.board)?;
        let (kernel, package) = (device.load(&built.package())?, built.package().bytes().into());
        Ok(Loaded { kernel, package, tensors: self.data.upload(device)?, data: self.data, grid: self.grid })
    }
}

impl Loaded {
    pub(crate) fn args(&self) -> Vec<Arg<'_>> {
        self.data.args(&self.tensors)
    }

    pub(crate) fn queue(&self, device: &Device) -> Result<()> {
        Ok(device.run(self.kernel, &self.args()[..], self.grid)?)
    }

    /// Undoes what the kernel has written.
    pub(crate) fn restore(&self, device: &Device) -> Result<()> {
        self.data.restore(device, &self.tensors)
    }

    pub(crate) fn save(self, device: &Device) -> Result<()> {
        self.data.save(device, &self.tensors)
    }

    /// Adds the source line to an error that has one.
    pub(crate) fn explain(&self, error: DeviceError) -> anyhow::Error {
        let (DeviceError::StepBudget { line, .. } | DeviceError::DivergentBarrier { line, .. }) = error
        else {
            return error.into();
        };
        let at = Package::parse(&self.package).ok().and_then(|package| Location::in_package(&package, line));
        at.map_or(error.into(), |at| anyhow!("{error}\n{at:#}"))
    }
}
