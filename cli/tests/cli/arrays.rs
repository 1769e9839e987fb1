//! Arrays as NumPy saves them.

use kernlet::f16;

use crate::harness::{Folder, INCREMENT, npy, npy_as};

const RUN: &str = "run k.wgsl --in data=in.npy --out data=out.npy";

fn folder(input: &[u8]) -> Folder {
    Folder::new().with("k.wgsl", INCREMENT).with("in.npy", input)
}

#[test]
fn every_numeric_type_and_byte_order_gives_the_same_result() {
    let little = [
        npy("<f8", &[0f64, 1.0]),
        npy("<f4", &[0f32, 1.0]),
        npy("<f2", &[f16::ZERO, f16::ONE]),
        npy("<i8", &[0i64, 1]),
        npy("<u8", &[0u64, 1]),
        npy("<i4", &[0i32, 1]),
        npy("<u2", &[0u16, 1]),
        npy("|i1", &[0i8, 1]),
        npy("|b1", &[0u8, 1]),
    ];
    let big = [npy(">f8", &[0f64, 1.0].map(f64::to_be_bytes)), npy(">i2", &[0i16, 1].map(i16::to_be_bytes))];
    for input in little.iter().chain(&big) {
        let folder = folder(input);
        folder.succeeds(RUN);
        let (header, values) = folder.array::<f32>("out.npy");
        assert!(header.contains("'<f4'") && header.contains("(2,)"), "{header}");
        assert_eq!(values, [1.0, 2.0]);
    }
}

#[test]
fn fortran_order_is_put_in_c_order() {
    let columns = [0i32, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11].map(i32::to_be_bytes).concat();
    let folder = folder(&npy_as("'>i4'", "True", "(2, 3, 2)", &columns));
    folder.succeeds(&format!("{RUN} --define-type T=i32"));
    let (header, values) = folder.array::<i32>("out.npy");
    assert!(header.contains("False") && header.contains("(2,3,2"), "{header}");
    assert_eq!(values, (1..=12).collect::<Vec<_>>());
}

#[test]
fn values_at_the_edge_of_a_type_are_kept() {
    let folder = folder(&npy("<i8", &[i64::from(i32::MIN), i64::from(i32::MAX) - 1]));
    folder.succeeds(&format!("{RUN} --define-type T=i32"));
    assert_eq!(folder.array::<i32>("out.npy").1, [i32::MIN + 1, i32::MAX]);
    let folder = folder.with("in.npy", npy_as("'<f8'", "False", "()", &4294967294f64.to_le_bytes()));
    folder.succeeds(&format!("{RUN} --define-type T=u32"));
    let (header, values) = folder.array::<u32>("out.npy");
    assert_eq!((header.contains("()"), values), (true, vec![u32::MAX]));
}

#[test]
fn a_value_that_does_not_fit_is_named_with_its_place() {
    for (input, ty, words) in [
        (npy("<i8", &[0i64, -1]), "u32", "the value -1 at [1] does not fit u32"),
        (npy("<u4", &[1u32 << 31]), "i32", "2147483648"),
        (npy("<f8", &[1.5f64]), "i32", "1.5"),
        (npy("<f4", &[f32::NAN]), "u32", "NaN"),
        (npy("<f8", &[f64::INFINITY, 1e39]), "f32", "1e39 at [1]"),
        (npy("<f4", &[65520f32]), "f16", "65520"),
        (npy("<c8", &[[0f32; 2]]), "f32", "complex"),
        (npy("<U1", &[65u32]), "u32", "'<U1'"),
        (npy("<f16", &[[0u64; 2]]), "f32", ".astype(float)"),
    ] {
        folder(&input).fails(&format!("{RUN} --define-type T={ty}"), 1, &["in.npy", "`data`", words]);
    }
}

#[test]
fn complex_numbers_fill_pairs() {
    let folder = folder(&npy("<c16", &[[1f64, -2.0]]));
    folder.succeeds(&format!("{RUN} --define-type T=vec2f"));
    assert_eq!(folder.array::<f32>("out.npy").1, [2.0, -1.0]);
}

#[test]
fn every_version_of_the_header_may_have_any_field_name() {
    let kernel = "struct Item { a: u32, b: u32 } @group(0) @binding(0) var<storage, read_write> data: Item;
        @compute @workgroup_size(1) fn main() { data.b += data.a; }";
    let text =
        "{'descr': [('größe', '<u4'), ('\\'[[[[[[[[[[[[', '<u4')], 'fortran_order': False, 'shape': (), }\n";
    let latin_1: Vec<_> = text.chars().map(|c| c as u8).collect();
    for (version, width, header) in [(1, 2, &latin_1[..]), (2, 4, &latin_1), (3, 4, text.as_bytes())] {
        let len = &header.len().to_le_bytes()[..width];
        let input = [b"\x93NUMPY", &[version, 0][..], len, header, &[3, 0, 0, 0, 4, 0, 0, 0]].concat();
        let folder = folder(&input).with("k.wgsl", kernel);
        folder.succeeds(RUN);
        let output = folder.read("out.npy");
        assert!(output.ends_with(&[3, 0, 0, 0, 7, 0, 0, 0]), "version {version}");
    }
}

#[test]
fn files_from_windows_give_the_plain_result() {
    let text = format!("\u{feff}{}", INCREMENT.replace('\n', "\r\n"));
    let folder = Folder::new().with("K.WGSL", text).with("IN.NPY", npy("<f8", &[1f64, 2.0]));
    folder.succeeds("compile K.WGSL -o K.KNL");
    folder.succeeds("compile K.WGSL --emit spirv -o K.SPV");
    for kernel in ["K.WGSL", "K.KNL", "K.SPV"] {
        folder.succeeds(&format!("run {kernel} --backend soft --in 0=IN.NPY --out 0=OUT.NPY"));
        assert_eq!(folder.array::<f32>("OUT.NPY").1, [2.0, 3.0], "{kernel}");
    }
}

#[test]
fn damaged_files_are_errors() {
    let sound = npy("<f4", &[1f32, 2.0]);
    for (input, words) in [
        (Vec::new(), "not a NumPy"),
        (b"PK\x03\x04".to_vec(), ".npz"),
        (sound[..20].to_vec(), "header is damaged"),
        (sound[..sound.len() - 1].to_vec(), "7 bytes of data"),
        (npy_as("'|O'", "False", "(1,)", b"pickle"), "Python objects"),
        (npy_as("'<f4'", "False", "(4294967296, 4294967296)", &[]), "too large"),
        (npy_as(&"[".repeat(5000), "False", "()", &[]), "nests"),
        (npy_as(&"[')',".repeat(5000), "False", "()", &[]), "nests"),
        (npy::<f32>("<f4", &[]), "`data`"),
    ] {
        folder(&input).fails(RUN, 1, &[words]);
    }
}

#[test]
fn blocks_take_bytes_that_are_ready_made() {
    let kernel = "struct Item { id: u32, place: array<f32, 2> }
        @group(0) @binding(0) var<storage, read_write> items: array<Item>;
        @group(2) @binding(1) var<uniform> scale: f32;
        @group(0) @binding(5) var<storage> pixels: array<u32>;
        var<immediate> step: u32;
        @compute @workgroup_size(1) fn main() { items[0].id += step + pixels[1]; items[0].place[1] *= scale; }";
    let item = [7u32.to_be_bytes(), 1f32.to_be_bytes(), 2f32.to_be_bytes()].concat();
    let folder = Folder::new()
        .with("k.wgsl", kernel)
        .with("items.npy", npy_as("[('id', '>u4'), ('place', '>f4', (2,))]", "False", "(1,)", &item))
        .with("scale.npy", npy("<u4", &[3f32.to_bits()]))
        .with("pixels.npy", npy("|u1", &[9u8, 9, 9, 9, 0, 1]))
        .with("step.npy", npy("<i8", &[30i64]));
    let output = folder.succeeds("run k.wgsl --in 0=items.npy --in 2.1=scale.npy --raw pixels=pixels.npy --in step=step.npy --out items=out.npy");
    let (header, words) = folder.array::<u32>("out.npy");
    assert!(header.contains("'id','<u4'"), "{header}");
    assert_eq!(words, [7 + 30 + 256, 1f32.to_bits(), 6f32.to_bits()]);
    assert!(
        String::from_utf8_lossy(&output.stderr)
            .contains("scale.npy for binding `scale`: its u32 values look like the bits")
    );
}
