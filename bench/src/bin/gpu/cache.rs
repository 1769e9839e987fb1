//! Loading 20 kernels with a cold and with a warm disk cache, each in a new process with the driver's own off.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use kernlet::compiler::{FormKind, Options, Source, compile};
use kernlet_bench::report::{digits, header};
use kernlet_bench::timing::median;
use kernlet_bench::{Result, workloads};

use crate::open;

/// The argument with which the benchmark runs itself for one start.
pub const CHILD: &str = "cache-start";

pub fn compare() -> Result {
    let (mut cold, mut warm) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        let folder = tempfile::tempdir()?;
        for seconds in [&mut cold, &mut warm] {
            let mut child = Command::new(std::env::current_exe()?);
            child
                .arg(CHILD)
                .arg(folder.path())
                .env("__GL_SHADER_DISK_CACHE", "0")
                .env("MESA_SHADER_CACHE_DISABLE", "true");
            seconds.push(
                String::from_utf8(child.stderr(std::process::Stdio::inherit()).output()?.stdout)?
                    .trim()
                    .parse::<f64>()?,
            );
        }
    }
    let [cold, warm] = [cold, warm].map(|seconds| median(seconds) * 1e3);
    header(&["Start", "Warm cache", "Cold cache"]);
    println!("| Loading 20 matrix kernels | {} ms | {} ms |", digits(warm), digits(cold));
    Ok(())
}

/// Prints the seconds that it takes to load the packages of 20 matrix products of different sizes.
pub fn start(folder: &Path) -> Result {
    let options = Options::new().forms(&[FormKind::Spirv]);
    let kernels =
        (1..=20).map(|n| compile(Source::wgsl(workloads::matrix_product(n * workloads::BLOCK)), &options));
    let kernels = kernels.collect::<std::result::Result<Vec<_>, _>>()?;
    let device = open(|options| options.cache = Some(folder.to_owned()))?;
    let start = Instant::now();
    for kernel in &kernels {
        device.load(&kernel.package())?;
    }
    println!("{}", start.elapsed().as_secs_f64());
    Ok(())
}
