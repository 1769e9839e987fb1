//! Large kernels, on GLES with no guard and on Vulkan.

use kernlet::BackendKind;
use kernlet_bench::Result;
use kernlet_bench::large::{Loaded, Workload};
use kernlet_bench::report::header;
use kernlet_bench::timing::race;

pub fn compare(side: usize) -> Result {
    let workloads = Workload::both(side)?;
    header(&["Kernel", "On GLES", "On Vulkan", "Speed against Vulkan"]);
    for work in &workloads {
        let (gles, vulkan) = (Loaded::new(BackendKind::Gles, work)?, Loaded::new(BackendKind::Vulkan, work)?);
        let seconds = race(5, 3, [&mut || gles.run(), &mut || vulkan.run()])?;
        gles.check().and(vulkan.check())?;
        let rates = seconds.map(|seconds| work.rate(seconds)).join(" | ");
        println!("| {} | {rates} | {:.2}× |", work.name, seconds[1] / seconds[0]);
    }
    Ok(())
}
