//! The compiler's textures, which are buffers, beside the driver's own.

use glow::HasContext as _;
use kernlet_core::{AddressMode, Element, Sampler, TextureFormat, f16};

use super::foreign::Ui;
use super::*;

const POINTS: usize = 128;
const SIZE: [usize; 3] = [7, 5, 3];

/// A call in WGSL and in GLSL ES, on the texture `t` at the point `p`, with the name and the target of its type.
const CALLS: [(&str, &str, &str, &str, u32); 6] = [
    ("textureSampleLevel(t, s, p.xy, 0.0)", "textureLod(t, p.xy, 0.0)", "2d", "2D", glow::TEXTURE_2D),
    (
        "textureSampleLevel(t, s, p.xy, 0.0, vec2(2, -1))",
        "textureLodOffset(t, p.xy, 0.0, ivec2(2, -1))",
        "2d",
        "2D",
        glow::TEXTURE_2D,
    ),
    ("textureGather(0, t, s, p.xy)", "textureGather(t, p.xy, 0)", "2d", "2D", glow::TEXTURE_2D),
    (
        "textureLoad(t, vec2i(fract(p.xy) * 5), 0)",
        "texelFetch(t, ivec2(fract(p.xy) * 5.0), 0)",
        "2d",
        "2D",
        glow::TEXTURE_2D,
    ),
    (
        "textureSampleLevel(t, s, p.xy, i32(p.z), 0.0)",
        "textureLod(t, vec3(p.xy, trunc(p.z)), 0.0)",
        "2d_array",
        "2DArray",
        glow::TEXTURE_2D_ARRAY,
    ),
    ("textureSampleLevel(t, s, p.xyz, 0.0)", "textureLod(t, p.xyz, 0.0)", "3d", "3D", glow::TEXTURE_3D),
];

const MODES: [(AddressMode, u32); 3] = [
    (AddressMode::ClampToEdge, glow::CLAMP_TO_EDGE),
    (AddressMode::Repeat, glow::REPEAT),
    (AddressMode::MirrorRepeat, glow::MIRRORED_REPEAT),
];

/// What the driver's own texture gives at each point. `layout` is its internal format, its format and its type.
fn by_driver(
    gl: &glow::Context,
    call: usize,
    layout: [u32; 3],
    texels: &[u8],
    (filter, modes): (u32, [u32; 3]),
    points: &[f32],
) -> Vec<f32> {
    let ((_, call, _, ty, target), [internal, format, element], [x, y, z]) =
        (CALLS[call], layout, SIZE.map(|extent| extent as i32));
    let source = format!(
        "#version 310 es
        layout(local_size_x = {POINTS}) in; layout(binding = 0) uniform highp sampler{ty} t;
        layout(std430, binding = 0) buffer Points {{ vec4 points[]; }};
        void main() {{ vec4 p = points[gl_LocalInvocationIndex]; points[gl_LocalInvocationIndex] = {call}; }}"
    );
    // SAFETY: the context is current, the texels fill the texture, and the mapped range is the buffer's.
    unsafe {
        let (shader, program) =
            (gl.create_shader(glow::COMPUTE_SHADER).unwrap(), gl.create_program().unwrap());
        gl.shader_source(shader, &source);
        gl.compile_shader(shader);
        gl.attach_shader(program, shader);
        gl.link_program(program);
        assert!(gl.get_program_link_status(program), "{}", gl.get_shader_info_log(shader));
        gl.bind_texture(target, gl.create_texture().ok());
        gl.pixel_store_i32(glow::UNPACK_ALIGNMENT, 1);
        let data = glow::PixelUnpackData::Slice(Some(texels));
        if target == glow::TEXTURE_2D {
            gl.tex_image_2d(target, 0, internal as i32, x, y, 0, format, element, data);
        } else {
            gl.tex_image_3d(target, 0, internal as i32, x, y, z, 0, format, element, data);
        }
        let names = [
            glow::TEXTURE_MIN_FILTER,
            glow::TEXTURE_MAG_FILTER,
            glow::TEXTURE_WRAP_S,
            glow::TEXTURE_WRAP_T,
            glow::TEXTURE_WRAP_R,
        ];
        names
            .into_iter()
            .zip([filter; 2].into_iter().chain(modes))
            .for_each(|(name, value)| gl.tex_parameter_i32(target, name, value as i32));
        gl.bind_buffer_base(glow::SHADER_STORAGE_BUFFER, 0, gl.create_buffer().ok());
        gl.buffer_data_u8_slice(
            glow::SHADER_STORAGE_BUFFER,
            bytemuck::cast_slice(points),
            glow::DYNAMIC_READ,
        );
        gl.use_program(Some(program));
        gl.dispatch_compute(1, 1, 1);
        gl.memory_barrier(glow::ALL_BARRIER_BITS);
        let mapped = gl.map_buffer_range(
            glow::SHADER_STORAGE_BUFFER,
            0,
            size_of_val(points) as i32,
            glow::MAP_READ_BIT,
        );
        assert_eq!(gl.get_error(), glow::NO_ERROR);
        let results = std::slice::from_raw_parts(mapped.cast(), points.len()).to_vec();
        gl.unmap_buffer(glow::SHADER_STORAGE_BUFFER);
        results
    }
}

fn compare<T: Element>(format: TextureFormat, layout: [u32; 3], element: impl Fn(u32) -> T) {
    let Some(ui) = Ui::new(khronos_egl::OPENGL_ES_API) else {
        return skip("there is no context for a user interface");
    };
    let device = open(&options());
    let scatter =
        |n: usize| (n as u32 + 1).wrapping_mul(2_654_435_761).rotate_left(13).wrapping_mul(40_503) >> 16;
    let texels: Vec<T> =
        (0..SIZE.iter().product::<usize>() * format.channels()).map(scatter).map(element).collect();
    // Each lies at least a sixteenth of a texel from an edge or a centre, since a driver rounds its coordinates.
    let coordinate = |n: usize| (2 * (scatter(n + 999) % 200) + 1) as f32 / 16.0 - 9.0;
    let points: Vec<f32> = (0..4 * POINTS).map(|n| coordinate(n) / SIZE[n % 4 % 3] as f32).collect();
    for (call, (text, _, ty, _, target)) in CALLS.into_iter().enumerate() {
        let source = format!(
            "@group(0) @binding(0) var t: texture_{ty}<f32>; @group(0) @binding(1) var s: sampler;
            @group(0) @binding(2) var<storage, read_write> points: array<vec4f>;
            @compute @workgroup_size({POINTS}) fn main(@builtin(local_invocation_index) n: u32) {{ let p = points[n]; points[n] = {text}; }}"
        );
        let kernel = device
            .load(
                &kernlet_compiler::compile(
                    &source,
                    &kernlet_compiler::Options::new().forms(&[FormKind::Glsl]),
                )
                .unwrap()
                .package(),
            )
            .unwrap();
        let shape =
            &[SIZE[2], SIZE[1], SIZE[0], format.channels()][usize::from(target == glow::TEXTURE_2D)..];
        let texture = device.tensor_from(&texels).unwrap().view(0, shape).unwrap().texture(format).unwrap();
        for (turn, (sampler, filter)) in [(Sampler::LINEAR, glow::LINEAR), (Sampler::NEAREST, glow::NEAREST)]
            .into_iter()
            .cycle()
            .take(6)
            .enumerate()
        {
            let (modes, results) =
                ([0, 1, 2].map(|axis| MODES[(turn + axis) % 3]), device.tensor_from(&points).unwrap());
            let sampler = kernlet_core::Named("s", sampler.address(modes.map(|mode| mode.0)));
            device.run(kernel, (texture, sampler, results), Grid::groups(1)).unwrap();
            let theirs = by_driver(
                &ui.gl,
                call,
                layout,
                bytemuck::cast_slice(&texels),
                (filter, modes.map(|mode| mode.1)),
                &points,
            );
            // Each share is a sixteenth, which every driver holds exactly. It may round each mix to the format's own steps.
            let tolerance = if filter == glow::LINEAR || format == TextureFormat::Rgba8UnormSrgb {
                2.0 / 255.0
            } else {
                1e-4
            };
            for (n, (ours, theirs)) in device.to_vec(results).unwrap().into_iter().zip(theirs).enumerate() {
                let point = &points[n / 4 * 4..][..3];
                assert!(
                    (ours - theirs).abs() <= tolerance,
                    "{text} of {format} at {point:?} with {sampler:?}: {ours}, but the driver has {theirs}"
                );
            }
        }
    }
}

#[test]
fn sampling_matches_the_drivers_own() {
    need_driver!();
    compare(TextureFormat::Rgba8Unorm, [glow::RGBA8, glow::RGBA, glow::UNSIGNED_BYTE], |bits| bits as u8);
    compare(TextureFormat::Rgba8UnormSrgb, [glow::SRGB8_ALPHA8, glow::RGBA, glow::UNSIGNED_BYTE], |bits| {
        bits as u8
    });
    compare(TextureFormat::R8Unorm, [glow::R8, glow::RED, glow::UNSIGNED_BYTE], |bits| bits as u8);
    compare(TextureFormat::Rg8Snorm, [glow::RG8_SNORM, glow::RG, glow::BYTE], |bits| bits as i8 | 1);
    compare(TextureFormat::Rgba16Float, [glow::RGBA16F, glow::RGBA, glow::HALF_FLOAT], |bits| {
        f16::from_f32(bits as f32 / 32768.0 - 1.0)
    });
}
