//! Arrays are laid out as a binding's type wants them, and come back as they went.

use crate::harness::{BACKENDS, Folder, npy, npy_as};

const RUN: &str = "run k.wgsl --groups 1 --backend soft --in data=in.npy --out data=out.npy";
const PARTICLE: &str = "struct P { pos: vec3f, vel: vec3f, id: u32 }";
const STEP: &str =
    "for (var i = 0u; i < arrayLength(&data); i++) { data[i].pos += data[i].vel; data[i].id += 1; }";

fn kernel(types: &str, ty: &str, body: &str) -> Folder {
    let text = format!(
        "{types} @group(0) @binding(0) var<storage, read_write> data: {ty};
        @compute @workgroup_size(1) fn main() {{ {body} }}"
    );
    Folder::new().with("k.wgsl", text)
}

fn floats(shape: &str, values: &[f32]) -> Vec<u8> {
    npy_as("'<f4'", "False", shape, bytemuck::cast_slice(values))
}

fn ramp(len: u8) -> Vec<f32> {
    (1..=len).map(f32::from).collect()
}

fn warnings(folder: &Folder, line: &str) -> String {
    String::from_utf8(folder.succeeds(line).stderr).unwrap()
}

#[test]
fn rows_of_three_fill_vectors_on_every_backend_and_from_a_package() {
    let body = "for (var i = 0u; i < arrayLength(&data); i++) { data[i] = data[i].zyx + f32(100 * i); }";
    let folder = kernel("", "array<vec3f>", body).with("in.npy", floats("(4, 3)", &ramp(12)));
    folder.succeeds("compile k.wgsl --loop-bound 100 -o k.knl");
    for (backend, file) in
        BACKENDS.iter().chain(&["fixed"]).flat_map(|name| [(name, "k.wgsl"), (name, "k.knl")])
    {
        assert_eq!(warnings(&folder, &RUN.replace("soft", backend).replace("k.wgsl", file)), "");
        let (header, values) = folder.array::<f32>("out.npy");
        assert!(header.contains("(4,3"), "{header}");
        assert_eq!(values, [3, 2, 1, 106, 105, 104, 209, 208, 207, 312, 311, 310].map(|value| value as f32));
    }
    folder.succeeds("run k.wgsl --groups 1 --new data=f32:2x3 --out data=out.npy");
    assert_eq!(folder.array::<f32>("out.npy").1, [0.0, 0.0, 0.0, 100.0, 100.0, 100.0]);
    folder.succeeds("compile k.wgsl --forms bytecode -o k.knl");
    assert!(warnings(&folder, &RUN.replace("k.wgsl", "k.knl")).contains("rows of three get no padding"));
}

#[test]
fn the_shape_says_whether_the_padding_is_there() {
    // Each puts the last scalar of the second element in the first scalar of all.
    let (vectors, matrices) = (("array<vec3f>", "data[0].x = data[1].z;"), "data[0][0].x = data[1][2].z;");
    for ((ty, body), shape, len, expected, warns) in [
        (vectors, "(3, 4)", 12, 7.0, false),
        (vectors, "(2, 2, 3)", 12, 6.0, false),
        (vectors, "(8,)", 8, 7.0, false),
        (vectors, "(9,)", 9, 6.0, false),
        (vectors, "(12,)", 12, 7.0, true),
        (vectors, "(2, 5)", 10, 7.0, true),
        (("array<vec3f, 2>", vectors.1), "(2, 3)", 6, 6.0, false),
        (("array<vec3f, 2>", vectors.1), "(2, 4)", 8, 7.0, false),
        (("array<vec4f>", vectors.1), "(4, 3)", 12, 7.0, false),
        (("array<mat3x3f>", matrices), "(4, 3, 3)", 36, 18.0, false),
        (("array<mat3x3f>", matrices), "(4, 9)", 36, 18.0, false),
        (("array<mat3x3f>", matrices), "(3, 3, 4)", 36, 23.0, false),
        (("array<mat3x3f>", matrices), "(3, 12)", 36, 23.0, false),
        (("array<mat4x3f>", matrices), "(4, 12)", 48, 21.0, false),
        (("mat2x3f", "data[0].x = data[1].z;"), "(6,)", 6, 6.0, false),
    ] {
        let folder = kernel("", ty, body).with("in.npy", floats(shape, &ramp(len)));
        assert_eq!(warnings(&folder, RUN).contains("padding"), warns, "{shape} for {ty}");
        assert_eq!(
            folder.array::<f32>("out.npy").1,
            [&[expected], &ramp(len)[1..]].concat(),
            "{shape} for {ty}"
        );
    }
    let folder = kernel("", "array<mat3x3f>", matrices).with("in.npy", floats("(4, 3)", &ramp(12)));
    folder.fails(RUN, 1, &["in.npy", "64 bytes", "48 each"]);
}

#[test]
fn records_fill_structs_by_name_or_else_in_order() {
    let words = |floats: &[f32], id: u32| [floats.iter().map(|x| x.to_bits()).collect(), vec![id]].concat();
    let moved = |before: &[f32], after: &[f32]| (words(before, 7), words(after, 8));
    let packed = moved(&ramp(6), &[5.0, 7.0, 9.0, 4.0, 5.0, 6.0]);
    let padded = moved(&ramp(7), &[6.0, 8.0, 10.0, 4.0, 5.0, 6.0, 7.0]);
    let swapped = moved(&ramp(6), &[1.0, 2.0, 3.0, 5.0, 7.0, 9.0]);
    for (fields, (before, after)) in [
        ("('pos', '<f4', (3,)), ('vel', '<f4', (3,)), ('id', '<u4')", &packed),
        ("('p', '<f4', (3,)), ('vx', '<f4'), ('vy', '<f4'), ('vz', '<f4'), ('n', '<i4')", &packed),
        ("('vel', '<f4', (3,)), ('pos', '<f4', (3,)), ('id', '<u4')", &swapped),
        ("('pos', '<f4', (3,)), ('', '|V4'), ('vel', '<f4', (3,)), ('id', '<u4')", &padded),
        ("('pos', '<f4', (3,)), ('spare', '<f4'), ('vel', '<f4', (3,)), ('id', '<u4')", &padded),
        ("('a', '<f4', (4,)), ('b', '<f4', (3,)), ('c', '<u4')", &padded),
    ] {
        let input = npy_as(&format!("[{fields}]"), "False", "(3,)", bytemuck::cast_slice(&before.repeat(3)));
        let folder = kernel(PARTICLE, "array<P>", STEP).with("in.npy", input);
        assert_eq!(warnings(&folder, RUN), "", "{fields}");
        assert_eq!(folder.array::<u32>("out.npy").1, after.repeat(3), "{fields}");
    }
    let short = npy_as("[('pos', '<f4', (3,)), ('id', '<u4')]", "False", "(4,)", &[0; 64]);
    kernel(PARTICLE, "array<P>", STEP).with("in.npy", short).fails(
        RUN,
        1,
        &["take 16 bytes", "binding's 32"],
    );
}

#[test]
fn numpys_default_floats_fill_structs_and_come_back() {
    let (before, after) = ([1f64, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0], [5.0, 7.0, 9.0, 4.0, 5.0, 6.0, 8.0]);
    let records = "[('pos', '<f8', (3,)), ('vel', '<f8', (3,)), ('id', '<f8')]";
    for (descr, shape) in [(records, "(2,)"), ("'<f8'", "(2, 7)")] {
        let file = |values: &[f64]| npy_as(descr, "False", shape, bytemuck::cast_slice(values));
        let folder = kernel(PARTICLE, "array<P>", STEP).with("in.npy", file(&before.repeat(2)));
        folder.succeeds(RUN);
        assert_eq!(folder.array::<f64>("out.npy").1, after.repeat(2));
        folder.with("in.npy", file(&[&before[..], &[0.5; 7]].concat())).fails(
            RUN,
            1,
            &["`id` of element 1", "0.5"],
        );
    }
}

#[test]
fn a_result_that_the_files_type_cannot_hold_is_an_error() {
    let folder = kernel("struct S { n: u32, x: f32 }", "S", "data.x /= 4; data.n += 1 << 30;");
    let folder = folder.with("in.npy", npy("<i4", &[1, 2]));
    folder.fails(RUN, 1, &["`x`", "0.5", "f64"]);
    folder.with("in.npy", npy("<f4", &[1f32, 2.0])).fails(RUN, 1, &["`n`", "round"]);
}

#[test]
fn a_block_that_is_given_too_little_names_the_sizes() {
    let folder = kernel(PARTICLE, "P", "data.id += 1;").with("in.npy", npy("<f8", &[1f64; 6]));
    folder.fails(RUN, 1, &["6 numbers", "takes 7"]);
    let record = npy_as("[('p', '<f8', (3,)), ('v', '<f8', (3,))]", "False", "()", &[0; 48]);
    folder.with("in.npy", record).fails(RUN, 1, &["take 48 bytes", "binding's 32"]);
}

#[test]
fn a_header_may_come_before_a_runtime_array() {
    let folder = kernel("struct S { n: u32, rows: array<vec3f> }", "S", "data.rows[1].x += f32(data.n);");
    let folder = folder.with("in.npy", floats("(7,)", &ramp(7)));
    folder.succeeds(RUN);
    assert_eq!(folder.array::<f32>("out.npy").1, [1.0, 2.0, 3.0, 4.0, 6.0, 6.0, 7.0]);
}

#[test]
fn uniforms_and_immediates_are_converted() {
    let pair = "struct S { n: u32, x: f32 }";
    let both = "f32(k.n) + k.x";
    for space in ["@group(0) @binding(1) var<uniform>", "var<immediate>"] {
        for (types, ty, read, file, expected, warns) in [
            ("", "f32", "k", npy("<i4", &[2]), 2.0, false),
            ("", "f32", "k", npy("<i4", &[1_000_000_000]), 1e9, false),
            ("", "f32", "k", npy("<f8", &[2.5f64]), 2.5, false),
            ("", "f32", "k", npy("|u1", &[2u8]), 2.0, false),
            ("", "u32", "f32(k)", npy("<f4", &[3f32]), 3.0, false),
            ("", "vec3f", "k.z", npy("<i8", &[1i64, 2, 3, 0]), 3.0, false),
            ("", "vec2f", "k.y", npy("<c8", &[[1f32, 2.0]]), 2.0, false),
            ("", "mat3x3f", "k[2].y", floats("(3, 3)", &ramp(9)), 8.0, false),
            ("", "mat3x3f", "k[2].y", floats("(3, 4)", &ramp(12)), 10.0, false),
            (pair, "S", both, npy("<f8", &[3f64, 0.5]), 3.5, false),
            (pair, "S", both, npy("<f4", &[3f32, 0.5, 0.0, 0.0]), 3.5, false),
            (pair, "S", both, npy("<i4", &[3, 2]), 5.0, false),
            // These hold the block's bytes, ready made.
            ("", "f32", "k", npy("|u1", &2.5f32.to_le_bytes()), 2.5, false),
            (pair, "S", both, npy("|u1", &[3u32.to_le_bytes(), 0.5f32.to_le_bytes()].concat()), 3.5, false),
            (pair, "S", both, npy("<u4", &[3, 0.5f32.to_bits()]), 3.5, true),
            (pair, "S", both, npy("<f4", &[f32::from_bits(3), 0.5]), 3.5, true),
        ] {
            let folder = kernel(&format!("{types} {space} k: {ty};"), "f32", &format!("data = {read};"));
            let folder = folder.with("k.npy", &file);
            let said = warnings(
                &folder,
                "run k.wgsl --backend soft --in k=k.npy --new data=f32:1 --out data=out.npy",
            );
            let case = format!("{ty} from {}: {said}", file.escape_ascii());
            assert_eq!((folder.array::<f32>("out.npy").1[0], !said.is_empty()), (expected, warns), "{case}");
        }
    }
}
