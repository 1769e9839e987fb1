use kernlet_soft::native::{Body, Native, Stop, Work};

/// The kernel. It numbers its workgroups along x, then y, then z.
const WGSL: &str = "
    @group(0) @binding(0) var<storage> x: array<f32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f32>;
    @compute @workgroup_size(64) fn double(
        @builtin(workgroup_id) group: vec3u,
        @builtin(num_workgroups) grid: vec3u,
        @builtin(local_invocation_index) lane: u32,
    ) {
        let i = ((group.z * grid.y + group.y) * grid.x + group.x) * 64 + lane;
        if i < min(arrayLength(&x), arrayLength(&y)) { y[i] = 2 * x[i]; }
    }";

/// The same in Rust, for any grid.
fn double(work: &mut Work<'_>) -> Result<(), Stop> {
    let x = work.input::<f32>(0)?;
    let y = work.output::<f32>(1)?;
    let [width, height, _] = work.grid().map(u64::from);
    while let Some(groups) = work.next_groups(16) {
        let row = (u64::from(groups.z) * height + u64::from(groups.y)) * width;
        let [start, end] = [groups.x.start, groups.x.end]
            .map(|group| (row + u64::from(group)).saturating_mul(64).min(x.len() as u64) as usize);
        // SAFETY: each workgroup of the grid has a number of its own, and so has these elements to itself.
        let y = unsafe { y.range(start..end) };
        y.iter_mut().zip(&x[start..end]).for_each(|(y, x)| *y = 2.0 * x);
        work.spend(y.len());
    }
    Ok(())
}

/// Attach it with `device.load(&package.with_native(&DOUBLE))`.
static DOUBLE: Native = Native::new(&[Body::float(double)]);
