//! Textures: what each format means, how they are sampled, and the rules for binding them.

use kernlet::compiler::{Options, compile};
use kernlet::package::FormKind;
use kernlet::{
    AddressMode, BindingProblem, Change, Device, DeviceError, Element, ElementType, Features, Grid, Named,
    Params, Sampler, Tensor, TensorOptions, Texture, TextureFormat, Usage, f16,
};

use crate::common::{Target, on_every_backend};

on_every_backend!(
    every_format_is_loaded_as_its_name_says,
    every_storage_format_keeps_what_is_stored,
    sampling_and_gathering_follow_the_filter_and_the_address_modes,
    outside_a_texture_loads_are_zero_and_stores_do_nothing,
    a_bundle_replays_with_another_texture_and_other_parameters,
    each_error_names_its_binding,
    immediates_may_fill_the_devices_limit,
);

fn texture(device: &Device, bytes: &[u8], extents: &[usize], format: TextureFormat) -> (Tensor<u8>, Texture) {
    fn of<T: Element>(bytes: Tensor<u8>, shape: &[usize], format: TextureFormat) -> Texture {
        bytes.cast::<T>().unwrap().reshape(shape).unwrap().texture(format).unwrap()
    }
    let of = match format.element() {
        ElementType::U8 => of::<u8>,
        ElementType::I8 => of::<i8>,
        ElementType::U16 => of::<u16>,
        ElementType::I16 => of::<i16>,
        ElementType::F16 => of::<f16>,
        ElementType::U32 => of::<u32>,
        ElementType::I32 => of::<i32>,
        _ => of::<f32>,
    };
    let tensor = device.tensor_from(bytes).unwrap();
    (tensor, of(tensor, &[extents, &[format.channels()]].concat(), format))
}

/// Random texels, with floats between -2 and 2, and no normalised value below -1.
fn random_texels(format: TextureFormat, count: usize) -> Vec<u8> {
    let (mut random, size) = (fastrand::Rng::with_seed(format as u64), format.element().size());
    let bits = |_| match format.element() {
        ElementType::F32 => (random.i32(-512..512) as f32 / 256.0).to_bits(),
        ElementType::F16 => f16::from_f32(random.i32(-512..512) as f32 / 256.0).to_bits().into(),
        _ => random.u32(..) | 1,
    };
    (0..count * format.channels())
        .map(bits)
        .flat_map(|bits| bits.to_le_bytes().into_iter().take(size))
        .collect()
}

/// The four channels of a texel, by the format's name.
fn meaning(format: TextureFormat, bytes: &[u8], texel: usize) -> [f64; 4] {
    let (name, size) = (format.to_string(), format.element().size());
    let channel = |n: usize| {
        let item = &bytes[(texel * format.channels() + n) * size..][..size];
        let unsigned = item.iter().rfold(0u32, |bits, &byte| bits << 8 | u32::from(byte));
        let (signed, most) =
            ((unsigned << (32 - 8 * size)) as i32 >> (32 - 8 * size), f64::from(u32::MAX >> (32 - 8 * size)));
        match name.trim_start_matches(|c: char| "rgba".contains(c) || c.is_ascii_digit()) {
            "uint" => unsigned.into(),
            "sint" => signed.into(),
            "float" if size == 2 => f16::from_bits(unsigned as u16).to_f64(),
            "float" => f32::from_bits(unsigned).into(),
            "snorm" => f64::from(signed) / (most / 2.0).floor(),
            "unorm-srgb" if n < 3 && unsigned > 10 => {
                ((f64::from(unsigned) / most + 0.055) / 1.055).powf(2.4)
            }
            "unorm-srgb" if n < 3 => f64::from(unsigned) / most / 12.92,
            _ => f64::from(unsigned) / most,
        }
    };
    let order = if name.starts_with("bgra") { [2, 1, 0, 3] } else { [0, 1, 2, 3] };
    order.map(|n| if n < format.channels() { channel(n) } else { f64::from(u8::from(n == 3)) })
}

fn number(ty: ElementType, bits: u32) -> f64 {
    match ty {
        ElementType::F32 => f32::from_bits(bits).into(),
        ElementType::I32 => (bits as i32).into(),
        _ => bits.into(),
    }
}

#[track_caller]
fn assert_near(device: &Device, found: f64, expected: f64, what: impl Fn() -> String) {
    let tolerance = if device.fraction_bits().is_some() { 1e-3 } else { 1e-5 };
    assert!((found - expected).abs() <= tolerance, "{}: {found}, and not {expected}", what());
}

fn every_format_is_loaded_as_its_name_says(target: &Target) {
    let device = target.open();
    for &format in TextureFormat::ALL {
        let ty = format.sample_type();
        let source = format!(
            "@group(0) @binding(0) var picture: texture_2d_array<{ty}>; @group(0) @binding(1) var<storage, read_write> found: array<vec4u>;
            @compute @workgroup_size(5, 3, 2) fn main(@builtin(local_invocation_id) at: vec3u, @builtin(local_invocation_index) n: u32) {{
                found[n] = bitcast<vec4u>(textureLoad(picture, at.xy, at.z, 0));
                found[30] = vec4(textureDimensions(picture), textureNumLayers(picture), textureNumLevels(picture));
            }}"
        );
        let (bytes, found) = (random_texels(format, 30), device.tensor::<u32>([31, 4]).unwrap());
        let (_, picture) = texture(&device, &bytes, &[2, 3, 5], format);
        device.run(device.compile(&source).unwrap(), (picture, found), Grid::groups(1)).unwrap();
        let found = device.to_vec(found).unwrap();
        assert_eq!(found[120..], [5, 3, 2, 1]);
        for (n, &bits) in found[..120].iter().enumerate() {
            assert_near(&device, number(ty, bits), meaning(format, &bytes, n / 4)[n % 4], || {
                format!("element {n} of {format}")
            });
        }
    }
}

fn every_storage_format_keeps_what_is_stored(target: &Target) {
    let device = target.open();
    // Fixed point has too few bits for normalised values of 16, and WGSL stores no sRGB.
    let is_exact = |name: &str| {
        !(name.ends_with("srgb") || name.contains("16") && name.ends_with("norm") && target.name == "fixed")
    };
    for &format in TextureFormat::ALL.iter().filter(|format| is_exact(&format.to_string())) {
        let source = format!(
            "@group(0) @binding(0) var given: texture_3d<{}>; @group(0) @binding(1) var copy: texture_storage_3d<{format}, write>;
            @compute @workgroup_size(5, 3, 2) fn main(@builtin(local_invocation_id) at: vec3u) {{ textureStore(copy, at, textureLoad(given, at, 0)); }}",
            format.sample_type()
        );
        let bytes = random_texels(format, 30);
        let ((_, given), (tensor, copy)) = (
            texture(&device, &bytes, &[2, 3, 5], format),
            texture(&device, &vec![0xa5; bytes.len()], &[2, 3, 5], format),
        );
        let kernel = device.compile(&source).unwrap();
        device.run(kernel, (given, copy), Grid::groups(1)).unwrap();
        assert_eq!(device.to_vec(tensor).unwrap(), bytes, "{format}");
        device.free(kernel).unwrap();
    }
}

fn wrap(at: i64, extent: usize, mode: AddressMode) -> usize {
    let extent = extent as i64;
    (match mode {
        AddressMode::Repeat => at.rem_euclid(extent),
        AddressMode::MirrorRepeat => {
            at.rem_euclid(2 * extent).min(2 * extent - 1 - at.rem_euclid(2 * extent))
        }
        _ => at.clamp(0, extent - 1),
    }) as usize
}

fn sampling_and_gathering_follow_the_filter_and_the_address_modes(target: &Target) {
    use AddressMode::{ClampToEdge, MirrorRepeat, Repeat};
    let (device, format, mut random) =
        (target.open(), TextureFormat::Rgba8Unorm, fastrand::Rng::with_seed(2));
    // None lies on the edge of a texel, where rounding would decide.
    let points: Vec<[f32; 4]> =
        (0..64).map(|_| [(); 4].map(|()| (2 * random.i32(-200..300) + 1) as f32 / 256.0)).collect();
    // The type, the extents along x, y and z, the axes that are filtered, the call, and its offset along x.
    for (ty, size, axes, call, offset) in [
        ("1d", [5, 1, 1], 1, "textureSampleLevel(picture, how, p.x, 0.0)", 0),
        ("2d", [5, 3, 1], 2, "textureSampleLevel(picture, how, p.xy, 2.0, vec2(-2, 0))", -2),
        ("2d_array", [5, 3, 2], 2, "textureSampleLevel(picture, how, p.xy, i32(p.z), 0.0)", 0),
        ("3d", [5, 3, 2], 3, "textureSampleLevel(picture, how, p.xyz, 0.0)", 0),
        ("2d", [5, 3, 1], 2, "textureGather(1, picture, how, p.xy)", 0),
    ] {
        let kernel = device.compile(&format!(
            "@group(0) @binding(0) var picture: texture_{ty}<f32>; @group(0) @binding(1) var how: sampler;
            @group(0) @binding(2) var<storage, read_write> points: array<vec4f>;
            @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) n: u32) {{ let p = points[n]; points[n] = {call}; }}"
        ));
        let (kernel, bytes) = (kernel.unwrap(), random_texels(format, size.iter().product()));
        let extents: Vec<_> = size.into_iter().rev().filter(|&extent| extent > 1).collect();
        let (_, picture) = texture(&device, &bytes, &extents, format);
        for (n, modes) in [
            [ClampToEdge, Repeat, MirrorRepeat],
            [Repeat, MirrorRepeat, ClampToEdge],
            [MirrorRepeat, ClampToEdge, Repeat],
        ]
        .into_iter()
        .cycle()
        .take(6)
        .enumerate()
        {
            let (is_linear, is_gather, results) =
                (n < 3, call.contains("Gather"), device.tensor_from(points.as_flattened()).unwrap());
            let sampler = if is_linear { Sampler::LINEAR } else { Sampler::NEAREST }.address(modes);
            device.run(kernel, (picture, sampler, results), Grid::groups(1)).unwrap();
            for (point, found) in points.iter().zip(device.to_vec(results).unwrap().chunks(4)) {
                let exact = [0, 1, 2].map(|axis| {
                    f64::from(point[axis]) * size[axis] as f64
                        - if is_linear || is_gather { 0.5 } else { 0.0 }
                });
                let texel = |corner: usize| {
                    let [x, y, z] = [0, 1, 2].map(|axis| match axis < axes {
                        true => wrap(
                            exact[axis].floor() as i64 + (corner >> axis & 1) as i64 + [offset, 0, 0][axis],
                            size[axis],
                            modes[axis],
                        ),
                        false => wrap(point[axis] as i64, size[axis], ClampToEdge),
                    });
                    meaning(format, &bytes, (z * size[1] + y) * size[0] + x)
                };
                let weight = |corner: usize| {
                    (0..axes)
                        .map(|axis| (1.0 - (corner >> axis & 1) as f64 - exact[axis].rem_euclid(1.0)).abs())
                        .product::<f64>()
                };
                for (channel, &found) in found.iter().enumerate() {
                    let expected = match () {
                        () if is_gather => texel([2, 3, 1, 0][channel])[1],
                        () if is_linear => {
                            (0..1 << axes).map(|corner| weight(corner) * texel(corner)[channel]).sum()
                        }
                        () => texel(0)[channel],
                    };
                    assert_near(&device, found.into(), expected, || {
                        format!("{call} at {point:?} with {modes:?}, linear: {is_linear}")
                    });
                }
            }
        }
    }
}

const SHIFT: &str = "@group(0) @binding(0) var given: texture_2d<u32>;
    @group(0) @binding(1) var moved: texture_storage_2d<r8uint, write>;
    @group(0) @binding(2) var<uniform> step: vec2i;
    @compute @workgroup_size(4, 3) fn main(@builtin(local_invocation_id) at: vec3u) {
        textureStore(moved, at.xy, 100u * textureLoad(given, vec2i(at.xy) + step, 0));
    }";

fn bytes(device: &Device, texels: [u8; 6]) -> (Tensor<u8>, Texture) {
    texture(device, &texels, &[2, 3], TextureFormat::R8Uint)
}

fn outside_a_texture_loads_are_zero_and_stores_do_nothing(target: &Target) {
    let device = target.open();
    let ((_, given), (tensor, moved)) = (bytes(&device, [1, 2, 3, 1, 1, 1]), bytes(&device, [9; 6]));
    for (step, expected) in [([1, 0], [200, 255, 0, 100, 100, 0]), ([-1, -1], [0, 0, 0, 0, 100, 200])] {
        device.run(device.compile(SHIFT).unwrap(), (given, moved, Params(step)), Grid::groups(1)).unwrap();
        assert_eq!(device.to_vec(tensor).unwrap(), expected);
    }
}

fn a_bundle_replays_with_another_texture_and_other_parameters(target: &Target) {
    let device = target.open();
    let [(first, given), (second, _), (result, moved)] =
        [[1; 6], [0, 1, 2, 0, 1, 2], [9; 6]].map(|texels| bytes(&device, texels));
    let kernel = device.compile(SHIFT).unwrap();
    let bundle = device
        .record(|encoder| {
            encoder.run(kernel, (Named("moved", moved), given, Params([0, 0])), Grid::groups(1))
        })
        .unwrap();
    device.replay_with(bundle, &[Change::tensor(first, second), Change::params(0, &Params([1, 1]))]).unwrap();
    assert_eq!(device.to_vec(result).unwrap(), [100, 200, 0, 0, 0, 0]);
    // A kernel that takes a buffer gets the same bytes.
    let count = "@group(0) @binding(0) var<storage, read_write> words: array<u32>; @compute @workgroup_size(1) fn main() { words[0] += 1u; }";
    device.run(device.compile(count).unwrap(), moved, Grid::groups(1)).unwrap();
    assert_eq!(device.to_vec(result).unwrap()[0], 101);
}

fn each_error_names_its_binding(target: &Target) {
    use BindingProblem::*;
    use kernlet::TextureFormat::{R8Uint, R8Unorm};
    let device = target.open();
    let (kernel, step) = (device.compile(SHIFT).unwrap(), Params([0, 0]));
    let ((tensor, given), (_, moved)) = (bytes(&device, [0; 6]), bytes(&device, [0; 6]));
    let (_, floats) = texture(&device, &[0; 6], &[2, 3], R8Unorm);
    let (_, row) = texture(&device, &[0; 6], &[6], R8Uint);
    let limited = |usage| {
        device
            .tensor_with::<u8>([2, 3, 1], &TensorOptions::default().usage(usage))
            .unwrap()
            .texture(R8Uint)
            .unwrap()
    };
    let in_place = tensor.reshape([2, 3, 1]).unwrap().in_place().texture(R8Uint).unwrap();
    let grid = Grid::groups(1);
    for (outcome, binding, expected) in [
        (device.run(kernel, (tensor, moved, step), grid), "given", NeedsTexture),
        (device.run(kernel, (given, moved, Sampler::LINEAR), grid), "step", NoSampler),
        (device.run(kernel, (row, moved, step), grid), "given", TextureAxes { given: 1, expected: 2 }),
        (
            device.run(kernel, (floats, moved, step), grid),
            "given",
            SampleType { given: R8Unorm, expected: ElementType::U32 },
        ),
        (
            device.run(kernel, (given, floats, step), grid),
            "moved",
            TextureFormat { given: R8Unorm, expected: R8Uint },
        ),
        (device.run(kernel, (in_place, in_place, step), grid), "moved", Sampled { other: 0 }),
        (
            device.run(kernel, (limited(Usage::STORAGE_WRITE), moved, step), grid),
            "given",
            MissingUsage(Usage::STORAGE_READ),
        ),
        (
            device.run(kernel, (given, limited(Usage::READ_ONLY), step), grid),
            "moved",
            MissingUsage(Usage::STORAGE_WRITE),
        ),
    ] {
        assert!(
            matches!(outcome, Err(DeviceError::Binding { problem, .. }) if problem == expected),
            "{outcome:?}"
        );
        assert!(outcome.unwrap_err().to_string().contains(&format!("`{binding}`")));
    }
    let extra = device.run(kernel, (given, moved, step, step), grid);
    assert!(matches!(extra, Err(DeviceError::ArgumentCount { given: 4, expected: 3, .. })), "{extra:?}");
    device.run(kernel, (limited(Usage::STORAGE_READ), limited(Usage::STORAGE_WRITE), step), grid).unwrap();

    let error = |shape: &[usize], format| {
        device.tensor::<u8>(shape).unwrap().texture(format).unwrap_err().to_string()
    };
    assert!(error(&[2, 3, 4], kernlet::TextureFormat::Rgba32Float).contains("must be f32"));
    assert!(error(&[2, 3], R8Uint).contains("is 3, but must be 1"));
    assert!(
        error(&[1], R8Uint).contains("one to three axes") && error(&[0, 1], R8Uint).contains("from 1 to")
    );
}

fn immediates_may_fill_the_devices_limit(target: &Target) {
    let device = target.open();
    let vectors = device.limits().immediate_size as usize / 16;
    assert!(vectors == 16 || target.kind == kernlet::BackendKind::Vulkan && vectors >= 8);
    let members = (0..vectors).map(|n| format!("v{n}: vec4u")).collect::<Vec<_>>().join(", ");
    let kernel = device.compile(&format!(
        "struct Table {{ {members} }} var<immediate> table: Table; @group(0) @binding(0) var<storage, read_write> copy: Table;
        @compute @workgroup_size(1) fn main() {{ copy = table; }}"
    ));
    let (words, copy) =
        ((0..4 * vectors as u32).collect::<Vec<_>>(), device.tensor::<u32>([4 * vectors]).unwrap());
    device
        .run(kernel.unwrap(), (copy, kernlet::Arg::bytes(bytemuck::cast_slice(&words))), Grid::groups(1))
        .unwrap();
    assert_eq!(device.to_vec(copy).unwrap(), words);
}

/// The first release checks a form's features before it reads any of it, and has none of these.
#[test]
fn every_form_asks_for_a_feature_that_the_first_release_lacks() {
    let first_in_software = Features::from_bits_retain(0x3f_ffff) - Features::SUBGROUPS - Features::INT64;
    let kernel = |body: &str| {
        format!(
            "@group(0) @binding(0) var<storage, read_write> x: u32; @compute @workgroup_size(1) fn main() {{ x = {body}; }}"
        )
    };
    for (source, kinds) in [
        (SHIFT.into(), FormKind::ALL),
        (kernel("quadSwapX(x)"), FormKind::ALL),
        (kernel("subgroupAdd(x)"), &FormKind::ALL[1..]),
    ] {
        let compiled = compile(&source, &Options::new()).unwrap();
        assert!(
            kinds.iter().all(|&kind| !first_in_software.contains(compiled.form(kind).unwrap().features)),
            "{source}"
        );
    }
}
