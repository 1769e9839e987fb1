//! The kernels and data that several comparisons share. Every contender gets the same text.

use std::fmt::Write;

/// Adds 1 to each of 1,024 floats.
pub const INCREMENT: &str = "@group(0) @binding(0) var<storage, read_write> x: array<vec4f>;
@compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x] += 1.0; }";

const OPERANDS: &str = "@group(0) @binding(0) var<storage, read_write> a: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> b: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> c: array<vec4f>;
";

/// `c = a + b`, 1,024 floats to a workgroup, over a grid of two axes.
pub fn add() -> String {
    OPERANDS.to_owned()
        + "@compute @workgroup_size(256)
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
            let at = id.y * grid.x * 256u + id.x;
            c[at] = a[at] + b[at];
        }"
}

/// The rows and columns of the result that one workgroup of [`matrix_product`] computes.
pub const BLOCK: usize = 128;

/// The side of the matrices that the `cpu` and `software` benchmarks multiply.
pub const CPU_MATRIX_SIDE: usize = 512;

/// `c = a b` for square matrices whose side is a multiple of [`BLOCK`], with every inner loop written out.
///
/// An invocation keeps 8×8 results in registers. The workgroup walks along the shared axis 16 at a time:
/// half of it brings a tile of `a`, transposed, and the other half a tile of `b`.
pub fn matrix_product(side: usize) -> String {
    let (mut sums, mut products, mut stores) = (String::new(), String::new(), String::new());
    for row in 0..8 {
        _ = write!(sums, "var left{row} = vec4f(); var right{row} = vec4f();");
        let offset = row / 4 * 64 + row % 4;
        let at = format!("(block.y * 128u + {offset}u + down * 4u) * PITCH + block.x * 32u + across");
        _ = write!(stores, "{{ let at = {at}; c[at] = left{row}; c[at + 16u] = right{row}; }}");
    }
    for depth in (0..512).step_by(32) {
        _ = write!(products, "{{ let a0 = tile_a[{depth}u + down]; let a1 = tile_a[{depth}u + 16u + down];");
        _ = write!(products, "let b0 = tile_b[{depth}u + across]; let b1 = tile_b[{depth}u + 16u + across];");
        for row in 0..8 {
            let factor = format!("a{}[{}]", row / 4, row % 4);
            _ = write!(products, "left{row} += {factor} * b0; right{row} += {factor} * b1;");
        }
        products += "}\n";
    }
    format!(
        "{OPERANDS} const PITCH = {}u;
        var<workgroup> tile_a: array<vec4f, 512>;
        var<workgroup> tile_b: array<vec4f, 512>;
        @compute @workgroup_size(256)
        fn main(@builtin(workgroup_id) block: vec3u, @builtin(local_invocation_index) lane: u32) {{
            let across = lane % 16u; let down = lane / 16u; {sums}
            for (var step = 0u; step < PITCH; step += 4u) {{
                if lane < 128u {{
                    let at = (block.y * 128u + lane % 32u * 4u) * PITCH + step + lane / 32u;
                    let square = transpose(mat4x4f(a[at], a[at + PITCH], a[at + 2u * PITCH], a[at + 3u * PITCH]));
                    let to = lane / 32u * 128u + lane % 32u;
                    tile_a[to] = square[0]; tile_a[to + 32u] = square[1];
                    tile_a[to + 64u] = square[2]; tile_a[to + 96u] = square[3];
                }} else {{
                    let to = lane - 128u;
                    let at = (step * 4u + to / 32u) * PITCH + block.x * 32u + to % 32u;
                    tile_b[to] = b[at]; tile_b[to + 128u] = b[at + 4u * PITCH];
                    tile_b[to + 256u] = b[at + 8u * PITCH]; tile_b[to + 384u] = b[at + 12u * PITCH];
                }}
                workgroupBarrier();
                {products}
                workgroupBarrier();
            }}
            {stores}
        }}",
        side / 4
    )
}

/// Floats spread over -1 to 1. Zeros would let a GPU run faster than real data does.
pub fn noise(len: usize) -> Vec<f32> {
    (0..len as u32).map(|i| (i.wrapping_mul(0x9e37_79b1) >> 8) as f32 / 8_388_608.0 - 1.0).collect()
}

/// Two different inputs of this length.
pub fn pair(len: usize) -> Vec<Vec<f32>> {
    noise(2 * len).chunks_exact(len).map(<[f32]>::to_vec).collect()
}
