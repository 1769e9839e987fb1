//! What the driver is asked to do for a piece of work.

use super::*;

#[test]
fn a_whole_inference_is_one_submit() {
    need_driver!();
    for force_staging in [false, true] {
        let mut options = options();
        (options.gpu.pool, options.gpu.staging, options.gpu.force_staging) =
            (1 << 20, 64 << 10, force_staging);
        let device = harness::device(open(Quirks::default(), &options).unwrap());
        harness::inference::calls_each_once(&device, &["vkQueueSubmit"]);
    }
    assert_eq!(validation_messages(), 0);
}

#[test]
fn cooperative_matrices_get_full_subgroups_and_a_narrower_workgroup_is_refused() {
    use kernlet_compiler::{FormKind, Options, compile};

    need_driver!();
    let device = harness::device(open(Quirks::default(), &options()).unwrap());
    let load = |size: &str| {
        let source = format!(
            "enable f16; enable wgpu_cooperative_matrix;
            @group(0) @binding(0) var<storage, read_write> x: array<f32>;
            @compute @workgroup_size({size}) fn main() {{ coopStore(coop_mat16x16<f32, C>(), &x[0], 16u); }}"
        );
        device.load(&compile(source.as_str(), &Options::new().forms(&[FormKind::Spirv])).unwrap().package())
    };
    if !device.features().contains(kernlet_core::Features::COOPERATIVE_MATRIX_16) {
        if !device.features().contains(kernlet_core::Features::COOPERATIVE_MATRIX) {
            assert!(matches!(load("7, 8"), Err(Error::MissingFeature(_))));
        }
        return harness::skip("the driver has no cooperative matrices of 16 by 16");
    }
    load("64").unwrap();
    assert_eq!(quirks::STAGE_FLAGS.get(), ash::vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
    assert!(matches!(load("8, 8"), Err(Error::PartialSubgroup { width: 8, subgroup: 32, .. })));
    assert_eq!(validation_messages(), 0);
}
