//! Commands, in every memory mode, and the barriers between them.

use super::*;

#[test]
fn a_kernels_output_is_copied_then_read_as_a_uniform_and_as_a_grid() {
    need_driver!();
    for options in variants() {
        let device = open(&options);
        let add = adder(&device);
        let counts = device.tensor_from(&[1u32, 0, 0]).unwrap();
        let (copy, sums) = (device.tensor::<u32>([3]).unwrap(), device.tensor::<u32>([4]).unwrap());
        device.finish().unwrap();
        spy::script(|script| script.log.clear());
        device.run(add, (counts, Params(1u32)), Grid::groups(3)).unwrap();
        device.copy(counts, copy).unwrap();
        device.run(add, (sums, counts), Grid::groups(4)).unwrap();
        device.run(add, (sums, copy), Grid::indirect(counts)).unwrap();
        device.finish().unwrap();

        // llvmpipe forgives a wrong bit, so the calls themselves are checked.
        let mut calls = spy::script(|script| script.log.clone());
        calls.retain(|(name, _)| {
            ["glMemory", "glDispatch", "glCopy"].iter().any(|start| name.starts_with(start))
        });
        let (storage, update) = (glow::SHADER_STORAGE_BARRIER_BIT, glow::BUFFER_UPDATE_BARRIER_BIT);
        let expected = [
            ("glDispatchCompute", 3),
            ("glMemoryBarrier", update),
            ("glCopyBufferSubData", 0),
            ("glMemoryBarrier", glow::UNIFORM_BARRIER_BIT),
            ("glDispatchCompute", 4),
            ("glMemoryBarrier", storage | glow::UNIFORM_BARRIER_BIT),
            ("glDispatchCompute", 1),
            ("glMemoryBarrier", glow::COMMAND_BARRIER_BIT | storage | update),
            ("glDispatchComputeIndirect", 0),
            ("glMemoryBarrier", glow::ALL_BARRIER_BITS),
        ];
        assert_eq!(calls, expected);
        assert_eq!(device.to_vec(sums).unwrap(), [4, 4, 2, 2]);
    }
}

#[test]
fn an_oversize_indirect_grid_runs_nothing_and_names_its_axis() {
    need_driver!();
    for options in variants() {
        let device = open(&options);
        let add = adder(&device);
        // It owns up to no write, so that its tensor can still be read after a failure.
        let mark = try_kernel_as(&device, "data[0] = amount.x;", Access::READ).unwrap();
        let most = device.limits().workgroups;
        for (index, axis) in ['x', 'y', 'z'].into_iter().enumerate() {
            // The counts start one word into their tensor, which no storage binding can.
            let mut words = [0, 1, 1, 1];
            words[1 + index] = most[index] + 1;
            let counts = device.tensor_from(&words).unwrap().slice(1..).unwrap();
            let (before, data) = (device.tensor_from(&[5u32]).unwrap(), device.tensor_from(&[7u32]).unwrap());
            let unmarked = device.tensor_from(&[9u32]).unwrap();
            device.run(add, (before, Params(1u32)), Grid::groups(1)).unwrap();
            device.run(add, (data, Params(1u32)), Grid::indirect(counts)).unwrap();
            device.run(mark, (unmarked, Params(1u32)), Grid::indirect(counts)).unwrap();
            let (groups, max) = (most[index] as usize + 1, most[index]);
            assert_eq!(device.finish(), Err(Error::GridTooLarge { axis, groups, max }));
            assert_eq!(device.to_vec(data), Err(Error::Poisoned));
            assert_eq!([before, unmarked].map(|tensor| device.to_vec(tensor).unwrap()), [[6], [9]]);
            frame(&device, add, 1);
        }
    }
}

#[test]
fn a_fill_of_any_length_leaves_its_neighbours_alone() {
    need_driver!();
    for options in variants() {
        let device = open(&options);
        let tensor = device.tensor::<u32>([3000]).unwrap();
        for range in [0..1, 1..2, 63..1088, 5..2999, 2999..3000] {
            device.fill(tensor, 9).unwrap();
            device.fill(tensor.slice(range.clone()).unwrap(), 7).unwrap();
            let expected: Vec<u32> = (0..3000).map(|at| if range.contains(&at) { 7 } else { 9 }).collect();
            assert_eq!(device.to_vec(tensor).unwrap(), expected);
        }
    }
}

#[test]
fn a_fill_longer_than_one_dispatch_has_no_seam() {
    need_driver!();
    let device = open(&options_with(|gpu| gpu.pool = 65 << 20));
    let seam = 16 << 20;
    let tensor = device.tensor::<u32>([seam + 4]).unwrap();
    device.fill(tensor.slice(1..seam + 3).unwrap(), 7).unwrap();
    assert_eq!(device.to_vec(tensor.slice(seam - 1..).unwrap()).unwrap(), [7, 7, 7, 7, 0]);
}

#[test]
fn parameters_that_overflow_a_batch_each_keep_their_value() {
    need_driver!();
    for options in variants() {
        let device = open(&options);
        let (add, sum) = (adder(&device), device.tensor::<u32>([1]).unwrap());
        let count = (crate::queue::BATCH_BYTES / 16 + 100) as u32;
        for amount in 1..=count {
            device.run(add, (sum, Params(amount)), Grid::groups(1)).unwrap();
        }
        assert_eq!(device.to_vec(sum).unwrap(), [count * (count + 1) / 2]);
    }
}

#[test]
fn a_short_uniform_at_the_end_of_the_pool_can_be_bound() {
    need_driver!();
    let device = open(&options_with(|gpu| gpu.pool = 1024));
    let whole = device.tensor_from(&[3u32; 256]).unwrap();
    let last = 256 - device.limits().uniform_alignment as usize / 4;
    let (data, amount) = (whole.slice(..1).unwrap(), whole.slice(last..last + 1).unwrap());
    device.run(adder(&device), (data, amount), Grid::groups(1)).unwrap();
    assert_eq!(device.to_vec(data).unwrap(), [6]);
}

#[test]
fn glsl_that_the_driver_refuses_is_an_error() {
    need_driver!();
    let device = open(&options());
    assert_driver_error(try_kernel(&device, "undeclared = 1;"), "glCompileShader", "log");
    frame(&device, adder(&device), 1);
}

#[test]
fn a_whole_inference_is_one_fence_and_one_flush() {
    need_driver!();
    let plain = Options { extensions: Extensions::empty(), ..options() };
    for options in [options(), options_with(|gpu| gpu.force_staging = true), plain] {
        let device = harness::device(Gles::open_through(&layer::Saboteur, &options).unwrap());
        harness::inference::calls_each_once(&device, &["glFenceSync", "glFlush"]);
        assert!(!driver::calls().contains(&"glFinish"));
    }
}
