//! `kernlet run`: runs a kernel once, from files to files.

use anyhow::{Result, anyhow};
use kernlet::backend::Backend;
use kernlet::compiler::Location;
use kernlet::package::FormKind;
use kernlet::{Board, Device, DeviceError, Grid, Options, Package};

use crate::bindings::{Data, DataArgs};
use crate::device::DeviceArgs;
use crate::kernel::{Built, Kernel, KernelArgs};
use crate::parse;

/// No device aligns its tensors to more bytes.
const MAX_ALIGNMENT: usize = 256;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    kernel: KernelArgs,
    /// Workgroups along each axis [default: enough along x for the elements of the first --out]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse::groups, required_unless_present = "outputs")]
    groups: Option<[usize; 3]>,
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

/// Everything that a run needs but its device.
pub(crate) struct Job {
    kernel: Kernel,
    data: Data,
    grid: Grid,
    /// The device that the flags ask for.
    pub options: Options,
}

pub(crate) fn execute(args: &Args) -> Result<()> {
    let job = args.prepare()?;
    let device = kernlet::open_with(&job.options)?;
    job.run(&device)
}

impl Args {
    /// Reads every file. The data sizes the pool, and the kernel's interface types the data.
    pub(crate) fn prepare(&self) -> Result<Job> {
        let kernel = self.kernel.read()?;
        let outline = kernel.build(|options| options.forms(&[]))?;
        let data = self.data.read(outline.package().interface())?;
        let grid = self.groups.map_or(Grid::cover(data.first_output_len().unwrap_or(0)), Grid::groups);
        let mut options = self.device.options(data.pool_size(MAX_ALIGNMENT))?;
        options.board = self.kernel.board;
        let stored_split = outline.package().form(FormKind::FixedBytecode).map(|form| form.fraction_bits);
        options.fraction_bits = self.kernel.fraction_bits.or(stored_split).unwrap_or(options.fraction_bits);
        Ok(Job { kernel, data, grid, options })
    }
}

impl Job {
    /// Compiles the one form that `device` runs, and holds it to the device's limits at their source lines.
    fn build<'a>(kernel: &'a Kernel, device: &Device, board: Option<Board>) -> Result<Built<'a>> {
        let mut target = board.unwrap_or(Board::PORTABLE);
        target.name = board.map_or("the device", |board| board.name);
        (target.limits, target.features) = (*device.limits(), device.features());
        let built = kernel.build(|options| {
            options.forms(&[device.backend().capabilities().form]).board(target).debug(true)
        })?;
        built.print_warnings();
        Ok(built)
    }

    /// Runs the kernel to its end, and then saves the outputs.
    pub(crate) fn run(self, device: &Device) -> Result<()> {
        let built = Self::build(&self.kernel, device, self.options.board)?;
        let package = built.package();
        let kernel = device.load(&package)?;
        let tensors = self.data.upload(device)?;
        let finished =
            device.run(kernel, &self.data.args(&tensors)[..], self.grid).and_then(|()| device.finish());
        finished.map_err(|error| with_source_line(error, &package))?;
        self.data.save(device, &tensors)
    }
}

fn with_source_line(error: DeviceError, package: &Package<'_>) -> anyhow::Error {
    match error {
        DeviceError::StepBudget { line, .. } | DeviceError::DivergentBarrier { line, .. } => {
            Location::in_package(package, line).map_or(error.into(), |at| anyhow!("{error}\n{at:#}"))
        }
        _ => error.into(),
    }
}
