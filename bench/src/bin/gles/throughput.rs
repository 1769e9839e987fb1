//! Large kernels, on GLES with no guard, on the bare driver and on Vulkan.

use kernlet::BackendKind;
use kernlet_bench::Result;
use kernlet_bench::large::{Loaded, Workload};
use kernlet_bench::report::header;
use kernlet_bench::timing::race;

use crate::bare::Bare;

pub fn compare(side: usize) -> Result {
    let [add, product] = Workload::both(side)?;
    // NVIDIA's GLES driver slows down once a kernel's buffers pass a certain size, so the add has two.
    let smaller = Workload::add((side * side * 2).next_multiple_of(1 << 18));
    header(&["Kernel", "On GLES", "Bare GLES", "On Vulkan", "Speed against Vulkan"]);
    for (work, is_add) in [(&smaller, true), (&add, true), (&product, false)] {
        let (gles, vulkan) = (Loaded::new(BackendKind::Gles, work)?, Loaded::new(BackendKind::Vulkan, work)?);
        let seconds = race(5, 3, [&mut || gles.run(), &mut || vulkan.run()])?;
        gles.check().and(vulkan.check())?;
        let bare = if is_add { work.rate(Bare::open(gles.name())?.add(work)?) } else { String::new() };
        let [on_gles, on_vulkan] = seconds.map(|seconds| work.rate(seconds));
        println!("| {} | {on_gles} | {bare} | {on_vulkan} | {:.2}× |", work.name, seconds[1] / seconds[0]);
    }
    Ok(())
}
