//! Textures from SPIR-V: combined and separate samplers, images with no format, and functions that take them.

use kernlet::compiler::Options;
use kernlet::{AddressMode, Args, Device, Grid, Named, Sampler, TextureFormat};

use crate::form::{Form, glsl_main};
use crate::run::{compile, devices};

/// Runs GLSL as the oldest and the newest SPIR-V, optimised too, and compares its first words.
fn expect<A: Args>(
    globals: &str,
    body: &str,
    arguments: impl Fn(&Device, Named<'static, kernlet::Tensor<u32>>) -> A,
    expected: &[u32],
) {
    let text = glsl_main(globals, &format!("if (i < {}) {{ {body} }}", expected.len()));
    let text = text.replacen('\n', "\n#extension GL_EXT_samplerless_texture_functions : require\n", 1);
    let plain: Vec<_> = ["1.0", "1.6"].into_iter().filter_map(|version| Form::glsl(&text, version)).collect();
    let optimised = plain.last().and_then(Form::optimised);
    for device in devices() {
        for form in plain.iter().chain(&optimised) {
            let (kernel, sink) =
                (compile(&device, form, &Options::new()).unwrap(), device.tensor([expected.len()]).unwrap());
            device.run(kernel, arguments(&device, Named("sink", sink)), Grid::groups(1)).unwrap();
            assert_eq!(device.to_vec(sink).unwrap(), expected, "{} on {}", form.label, device.kind());
        }
    }
}

/// Two rows: 0, 8, 16, 24 and 32, 40, 48, 56.
fn ramp(device: &Device) -> kernlet::Texture {
    let tensor = device.tensor_from(&[0.0f32, 8.0, 16.0, 24.0, 32.0, 40.0, 48.0, 56.0]).unwrap();
    tensor.reshape([2, 4, 1]).unwrap().texture(TextureFormat::R32Float).unwrap()
}

#[test]
fn a_combined_sampler_is_the_textures_own() {
    let (globals, body) = (
        "layout(binding = 0) uniform sampler2D ramp;",
        "sink[i] = uint(texture(ramp, vec2(0.25 * i + 0.0625, 0.25)).x);",
    );
    expect(globals, body, |device, sink| (ramp(device), sink), &[0, 6, 14, 22, 24]);
    let repeating = Sampler::NEAREST.address([AddressMode::Repeat; 3]);
    expect(globals, body, |device, sink| (ramp(device).with_sampler(repeating), sink), &[0, 8, 16, 24, 0]);
}

#[test]
fn a_function_is_made_for_each_texture_and_sampler_that_it_is_given() {
    let globals = "layout(binding = 0) uniform texture2D ramp; layout(binding = 1) uniform sampler soft; layout(binding = 2) uniform sampler hard;
        layout(binding = 3) uniform texture2D other;
        float inner(sampler how, float x, texture2D from) { return textureLodOffset(sampler2D(from, how), vec2(x, 0.25), 0.0, ivec2(0, 1)).x; }
        uint outer(texture2D from, sampler how, float x) { return uint(inner(how, x, from)) + textureSize(from, 0).x; }";
    let body = "float x = 0.25 * i + 0.0625; sink[i] = outer(ramp, soft, x) + 100 * outer(ramp, hard, x) + 10000 * outer(other, hard, x);";
    let other = |device: &Device| {
        device
            .tensor_from(&[7.0f32])
            .unwrap()
            .reshape([1, 1, 1])
            .unwrap()
            .texture(TextureFormat::R32Float)
            .unwrap()
    };
    expect(
        globals,
        body,
        |device, sink| (ramp(device), Sampler::LINEAR, Sampler::NEAREST, other(device), sink),
        &[83_636, 84_442, 85_250],
    );
}

#[test]
fn an_image_with_no_format_takes_any_and_a_barrier_orders_it() {
    let globals = "layout(binding = 0) writeonly uniform uimage1D written; layout(binding = 1, r32ui) coherent uniform uimage2D cells;";
    let body = "imageStore(written, int(i), uvec4(300, i, 0, 0)); imageStore(cells, ivec2(i, 0), uvec4(i + imageSize(written))); }
        memoryBarrierImage(); barrier(); if (i < 3) { sink[i] = imageLoad(cells, ivec2(2 - i, 0)).x;";
    let arguments = |device: &Device, sink| {
        let written = device.tensor::<u8>([3, 2]).unwrap();
        let cells = device.tensor::<u32>([1, 3, 1]).unwrap().texture(TextureFormat::R32Uint).unwrap();
        (written.texture(TextureFormat::Rg8Uint).unwrap(), cells, sink)
    };
    expect(globals, body, arguments, &[5, 4, 3]);
}

#[test]
fn a_texel_buffer_is_a_texture_of_one_axis() {
    let texels = |device: &Device| {
        device
            .tensor_from(&[-1i16, 2, -3, 4])
            .unwrap()
            .reshape([2, 2])
            .unwrap()
            .texture(TextureFormat::Rg16Sint)
            .unwrap()
    };
    let body = "sink[i] = uint(texelFetch(texels, int(i)).x + 10 * textureSize(texels));";
    expect(
        "layout(binding = 0) uniform isamplerBuffer texels;",
        body,
        |device, sink| (texels(device), sink),
        &[19, 17, 20],
    );
}
