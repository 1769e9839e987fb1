//! The checker sees a texture's coordinates and its races, on the kernel's own lines.

use kernlet::check::{Checker, Problem, Report};
use kernlet::{BackendKind, Grid, Named, Sampler, TextureFormat};

use crate::harness::options;

/// The body is on line 2.
fn check(kind: BackendKind, body: &str) -> Report {
    let checker = Checker::open_with(&options(kind)).unwrap();
    let kernel = checker.compile(&format!(
        "@compute @workgroup_size(4, 4) fn main(@builtin(local_invocation_id) at: vec3u) {{\n{body}\n}}
        @group(0) @binding(0) var given: texture_2d<f32>; @group(0) @binding(1) var how: sampler;
        @group(0) @binding(2) var made: texture_storage_2d<rgba8unorm, write>;"
    ));
    let [given, made] = [(); 2]
        .map(|()| checker.tensor::<u8>([3, 3, 4]).unwrap().texture(TextureFormat::Rgba8Unorm).unwrap());
    let arguments = (Named("given", given), Named("how", Sampler::LINEAR), Named("made", made));
    checker.run(kernel.unwrap(), arguments, Grid::groups(1)).unwrap();
    checker.report().unwrap()
}

#[test]
fn sampling_and_storing_beyond_the_edge_are_clean() {
    for kind in [BackendKind::Soft, BackendKind::Fixed] {
        let report =
            check(kind, "textureStore(made, at.xy, textureSampleLevel(given, how, vec2f(at.xy) - 1.25, 0));");
        assert!(report.is_clean(), "{report}");
    }
}

#[test]
fn a_load_beyond_the_edge_names_the_texture_and_its_extent() {
    let report =
        check(BackendKind::Soft, "textureStore(made, at.xy, textureLoad(given, vec2(at.x, 0u), 0));");
    let [finding] = &report.findings[..] else { panic!("{report}") };
    assert!(matches!(finding.problem, Problem::OutOfBounds { index: 3, length: 3, .. }), "{report}");
    assert_eq!((finding.variable.as_deref(), finding.site.line), (Some("given"), Some(2)));
}

#[test]
fn two_stores_to_a_texel_race() {
    let report = check(BackendKind::Soft, "textureStore(made, at.xx, vec4f(vec2f(at.xy) / 4, 0, 1));");
    assert!(
        report.to_string().contains("data race on `made`") && report.findings[0].site.line == Some(2),
        "{report}"
    );
}
