//! Grids, ordering between commands, and the compiler's options as a device takes them.

use kernlet::compiler::{Options, Source};
use kernlet::{Board, DeviceError, Grid, Params};

use crate::common::{Target, on_every_backend, on_every_target};
use crate::kernels::{AFFINE, CENSUS, SUCCESSOR, zeros};

on_every_target!(random_commands_see_each_others_results, a_kernel_may_have_no_bindings);
on_every_backend!(
    grids_have_three_axes,
    a_zero_grid_does_nothing,
    an_oversize_grid_is_refused,
    entry_points_overrides_and_templates_apply,
    compile_errors_show_the_line,
);

fn random_commands_see_each_others_results(target: &Target) {
    const LEN: usize = 64;
    let device = target.open();
    let (successor, affine) = (device.compile(SUCCESSOR).unwrap(), device.compile(AFFINE).unwrap());
    let all = device.tensor::<u32>([80, LEN]).unwrap();
    let row = |index: usize| all.slice(index..=index).unwrap();
    let mut model = [[0u32; LEN]; 80];
    let mut rng = fastrand::Rng::with_seed(5);
    for step in 0..500 {
        // Few rows at first make many hazards, and many rows later overflow the table that tracks them.
        let rows = if step < 250 { 4 } else { 80 };
        let to = rng.usize(..rows);
        let from = (to + rng.usize(1..rows)) % rows;
        model[to] = match rng.u8(..5) {
            0 => device.copy(row(from), row(to)).map(|()| model[from]),
            1 => device.fill(row(to), step).map(|()| [step; LEN]),
            2 => device
                .run(successor, (row(from), row(to)), Grid::cover(LEN))
                .map(|()| model[from].map(|x| x.wrapping_add(1))),
            3 => (device.run(affine, (row(to), row(from)), Grid::cover(LEN)))
                .map(|()| model[to].map(|x| x.wrapping_mul(model[from][0]).wrapping_add(model[from][1]))),
            _ => device
                .run(affine, (row(to), Params([3, step])), Grid::cover(LEN))
                .map(|()| model[to].map(|x| x.wrapping_mul(3).wrapping_add(step))),
        }
        .unwrap();
        if rng.u8(..100) == 0 {
            device.submit();
        }
    }
    assert_eq!(device.to_vec(all).unwrap(), model.as_flattened());
}

fn a_kernel_may_have_no_bindings(target: &Target) {
    let device = target.open();
    let idle = device.compile("@compute @workgroup_size(1) fn idle() {}").unwrap();
    assert_eq!(device.run(idle, (), Grid::groups(2)).and(device.finish()), Ok(()));
}

fn grids_have_three_axes(target: &Target) {
    let device = target.open();
    let census = device.compile(CENSUS).unwrap();
    let wide = device.compile(&CENSUS.replace("workgroup_size(1)", "workgroup_size(4, 2, 2)")).unwrap();
    for (kernel, grid, expected) in [
        (census, Grid::groups(5), [5, 5, 1, 1]),
        (census, Grid::groups([2, 3, 4]), [24, 2, 3, 4]),
        (wide, Grid::cover([9, 4]), [96, 3, 2, 1]),
        (wide, Grid::cover([1, 1, 3]), [32, 1, 1, 2]),
    ] {
        let out = zeros(&device, 4);
        device.run(kernel, out, grid).unwrap();
        assert_eq!(device.to_vec(out).unwrap(), expected);
    }
}

fn a_zero_grid_does_nothing(target: &Target) {
    let device = target.open();
    let (census, out) = (device.compile(CENSUS).unwrap(), zeros(&device, 4));
    for grid in [Grid::cover(0), Grid::groups([3, 0]), Grid::groups([1, 1, 0])] {
        device.run(census, out, grid).unwrap();
    }
    assert_eq!(device.to_vec(out).unwrap(), [0; 4]);
}

fn an_oversize_grid_is_refused(target: &Target) {
    let device = target.open_with(|options| options.board = Some(Board::PORTABLE));
    let (census, out) = (device.compile(CENSUS).unwrap(), zeros(&device, 4));
    let error = device.run(census, out, Grid::groups([1, 65_536])).unwrap_err();
    assert_eq!(error.to_string(), "the grid has 65536 workgroups along y, but the device allows 65535");
    let huge = DeviceError::GridTooLarge { axis: 'x', groups: usize::MAX, max: 65_535 };
    assert_eq!(device.run(census, out, Grid::cover(usize::MAX)), Err(huge));
    device.run(census, out, Grid::groups(65_535)).unwrap();
    assert_eq!(device.to_vec(out).unwrap(), [65_535, 65_535, 1, 1]);
}

fn entry_points_overrides_and_templates_apply(target: &Target) {
    let source = Source::wgsl(
        "override scale: u32 = 1; override width: u32;
        @group(0) @binding(0) var<storage, read_write> out: array<Word>;
        @compute @workgroup_size(width) fn up(@builtin(local_invocation_index) i: u32) { out[i] = Word(i * scale + BASE); }
        @compute @workgroup_size(width) fn down(@builtin(local_invocation_index) i: u32) { out[i] = -Word(i * scale); }",
    );
    let device = target.open();
    let shared = Options::new().set("width", 3u32).define("BASE", 100u32).define_type("Word", "i32");
    for (options, expected) in [
        (shared.clone().entry("up").set("scale", 7u32), [100, 107, 114, 0]),
        (shared.entry("down"), [0, -1, -2, 0]),
    ] {
        let out = device.tensor::<i32>([4]).unwrap();
        device.run(device.compile_with(&source, &options).unwrap(), out, Grid::groups(1)).unwrap();
        assert_eq!(device.to_vec(out).unwrap(), expected);
    }
}

fn compile_errors_show_the_line(target: &Target) {
    let source = Source::wgsl("@compute @workgroup_size(1)\nfn main() {\n    let x = missing;\n}")
        .named("broken.wgsl");
    let message = target.open().compile_with(&source, &Options::new()).unwrap_err().to_string();
    assert!(message.contains("broken.wgsl:3:13") && message.contains("let x = missing;"), "{message}");
}
