//! Textures and samplers from files and flags, and the flag for subgroups.

use crate::harness::{BACKENDS, Folder, INCREMENT, npy_as};

const STRETCH: &str = "@group(0) @binding(0) var given: texture_2d<f32>; @group(0) @binding(1) var how: sampler;
@group(0) @binding(2) var made: texture_storage_2d<rgba8unorm, write>;
@compute @workgroup_size(2, 2) fn main(@builtin(global_invocation_id) at: vec3u) {
    textureStore(made, at.xy, textureSampleLevel(given, how, (vec2f(at.xy) + 0.5) / vec2f(textureDimensions(made)), 0));
}";

fn folder() -> Folder {
    let folder =
        Folder::new().with("k.wgsl", STRETCH).with("grey.npy", npy_as("'|u1'", "False", "(1, 2)", &[0, 200]));
    image::RgbImage::from_raw(2, 1, vec![0, 40, 80, 200, 40, 0])
        .unwrap()
        .save(folder.path("given.png"))
        .unwrap();
    folder
}

#[test]
fn a_picture_goes_in_and_a_png_comes_out() {
    let folder = folder();
    for backend in BACKENDS.iter() {
        folder.succeeds(&format!(
            "run k.wgsl --backend {backend} --in given=given.png --new made=u8:3x4x4 --out made=made.png"
        ));
        let made = image::open(folder.path("made.png")).unwrap().into_rgba8();
        assert_eq!(made.dimensions(), (4, 3));
        assert_eq!(
            made.as_raw()[32..],
            [0, 40, 80, 255, 50, 40, 60, 255, 150, 40, 20, 255, 200, 40, 0, 255],
            "{backend}"
        );
    }
}

#[test]
fn an_array_gives_the_format_and_flags_change_that_and_the_sampler() {
    let folder = folder().with(
        "floats.npy",
        npy_as("'<f8'", "False", "(1, 2, 2)", bytemuck::cast_slice(&[0.0f64, 1.0, 0.8, 1.0])),
    );
    folder.succeeds("compile k.wgsl -o k.knl");
    let reds = |kernel: &str, flags: &str| {
        folder.succeeds(&format!(
            "run {kernel} --backend soft {flags} --new made=u8:1x4x4 --out made=made.npy"
        ));
        let (header, texels) = folder.array::<u8>("made.npy");
        assert!(header.contains("(1,4,4"), "{header}");
        texels.into_iter().step_by(4).collect::<Vec<_>>()
    };
    assert_eq!(reds("k.knl", "--in given=grey.npy"), [0, 50, 150, 200]);
    assert_eq!(reds("k.wgsl", "--in given=floats.npy"), [0, 51, 153, 204]);
    assert_eq!(reds("k.wgsl", "--in given=grey.npy --sampler how=nearest"), [0, 0, 200, 200]);
    assert_eq!(reds("k.wgsl", "--in given=grey.npy --sampler how=repeat"), [50, 50, 150, 150]);
    assert_eq!(
        reds("k.wgsl", "--in given=given.png --format given=rgba8unorm-srgb --sampler how=nearest"),
        [0, 0, 147, 147]
    );
}

#[test]
fn data_that_suits_no_texture_is_refused_by_name() {
    let folder = folder().with("rgb.npy", npy_as("'|u1'", "False", "(1, 1, 3)", &[1, 2, 3]));
    for (flags, words) in [
        ("--in given=rgb.npy --new made=u8:1x1x4", ["`given`", "1, 2 or 4 channels"]),
        ("--new given=u32:1x1x4 --new made=u8:1x1x4", ["`given`", "no format of u32"]),
        ("--in given=grey.npy --new made=f32:1x1x4", ["`made`", "rgba8unorm takes an array of u8"]),
        ("--in given=grey.npy --new made=u8:1x1x4 --in how=grey.npy", ["`how`", "--sampler"]),
    ] {
        folder.fails(&format!("run k.wgsl --backend soft {flags} --out made=made.png"), 1, &words);
    }
}

#[test]
fn a_check_tries_each_subgroup_size_unless_it_is_given_one() {
    let source =
        INCREMENT.replace("workgroup_size(4)", "workgroup_size(8)").replace("T(1)", "subgroupAdd(T(1))");
    let (folder, line) =
        (Folder::new().with("k.wgsl", source), "check k.wgsl --new data=f32:8 --out data=out.npy");
    folder.fails(line, 1, &["the result depends on the subgroup size", "in subgroups of 4", "k.wgsl:4"]);
    folder.succeeds(&format!("{line} --subgroup-size 4"));
    assert_eq!(folder.array::<f32>("out.npy").1, [4.0; 8]);
}
