//! Large kernels on Kernlet and on wgpu. Both block when they wait.

use kernlet::BackendKind;
use kernlet_bench::Result;
use kernlet_bench::large::{Loaded, TIMES, Workload};
use kernlet_bench::peer::{Loops, Wgpu};
use kernlet_bench::report::header;
use kernlet_bench::timing::{Wait, race};

pub fn compare(wgpu: &Wgpu, side: usize) -> Result {
    let workloads = Workload::both(side)?;
    header(&["Kernel", "Kernlet", "wgpu", "wgpu without loop counters", "Speed against the faster"]);
    for work in &workloads {
        let loaded = Loaded::new(BackendKind::Vulkan, work)?;
        let jobs = [Loops::Bounded, Loops::Unbounded]
            .map(|loops| wgpu.job(&work.wgsl, loops, &work.inputs, work.inputs[0].len(), 1));
        let [mut bounded, mut unbounded] =
            jobs.each_ref().map(|job| || wgpu.run(job, TIMES, work.groups, Wait::Blocking, &mut [0.0]));
        let seconds = race(5, 3, [&mut || loaded.run(), &mut bounded, &mut unbounded])?;
        loaded.check()?;
        jobs.iter().try_for_each(|job| work.check("wgpu", &wgpu.output(job)?))?;
        let rates = seconds.map(|seconds| work.rate(seconds)).join(" | ");
        println!("| {} | {rates} | {:.2}× |", work.name, seconds[1].min(seconds[2]) / seconds[0]);
    }
    Ok(())
}
