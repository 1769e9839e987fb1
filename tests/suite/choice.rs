//! How `open` chooses a backend, and how backends live in one process.

use kernlet::{AdapterKind, BackendKind, Grid, Options};

use crate::common::Target;
use crate::kernels::{SUCCESSOR, zeros};

#[test]
fn auto_takes_the_first_gpu_and_says_why_it_passed_the_others_over() {
    let has_gpu = |kind| {
        kernlet::adapters(kind).is_ok_and(|all| all.iter().any(|one| one.kind != AdapterKind::Software))
    };
    let gpus = [BackendKind::Vulkan, BackendKind::Gles];
    for adapter in [None, Some("no such GPU")] {
        let mut options = Options::default();
        (options.backend, options.adapter) = (Some(BackendKind::Auto), adapter.map(String::from));
        let device = kernlet::open_with(&options).unwrap();
        let taken = gpus.iter().position(|&kind| adapter.is_none() && has_gpu(kind));
        assert_eq!(device.kind(), taken.map_or(BackendKind::Soft, |at| gpus[at]));
        assert_eq!(device.gles_context().is_some(), device.kind() == BackendKind::Gles);
        let passed: Vec<_> = device.passed_over().iter().map(|(kind, _)| *kind).collect();
        assert_eq!(passed, gpus[..taken.unwrap_or(gpus.len())]);
        for (kind, why) in device.passed_over() {
            match kernlet::adapters(*kind) {
                Err(absent) => assert_eq!(*why, absent),
                Ok(_) => {
                    assert!(why.to_string().contains(adapter.map_or("CPU", |_| "name")), "{kind}: {why}")
                }
            }
        }
    }
}

/// NVIDIA's `vkDestroyInstance` terminates the plain EGL display of its GPU.
#[test]
fn a_gles_device_outlives_a_vulkan_device() {
    let [gles, vulkan] = ["gles", "vulkan"].map(Target::named);
    if !gles.is_present() || !vulkan.is_present() {
        return;
    }
    let device = gles.open();
    let x = device.tensor_from(&[20u32]).unwrap();
    drop(vulkan.open());
    let double = "@group(0) @binding(0) var<storage, read_write> x: u32;
        @compute @workgroup_size(1) fn main() { x *= 2u; }";
    device.run(device.compile(double).unwrap(), x, Grid::groups(1)).unwrap();
    assert_eq!(device.to_vec(x).unwrap(), [40]);
}

#[test]
fn any_two_devices_serve_several_threads_and_drop_in_either_order() {
    let targets: Vec<_> =
        ["vulkan", "gles", "soft"].map(Target::named).into_iter().filter(Target::is_present).collect();
    let work = |device: &kernlet::Device| {
        let (successor, x) = (device.compile(SUCCESSOR).unwrap(), zeros(device, 1));
        (0..5)
            .try_for_each(|_| device.run(successor, (x.in_place(), x), Grid::cover(1)).and(device.finish()))
            .unwrap();
        assert_eq!(device.to_vec(x).unwrap(), [5]);
    };
    for (first, second) in targets.iter().flat_map(|first| targets.iter().map(move |second| (first, second)))
    {
        for dropped in [0, 1] {
            let mut devices = vec![first.open(), second.open()];
            std::thread::scope(|scope| {
                devices.iter().cycle().take(4).for_each(|device| _ = scope.spawn(|| work(device)))
            });
            let (dropped, kept) = (devices.remove(dropped), devices.remove(0));
            std::thread::spawn(move || drop(dropped)).join().unwrap();
            std::thread::spawn(move || work(&kept)).join().unwrap();
        }
    }
}
