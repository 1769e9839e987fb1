// Counted loops whose indices the parameters may send out of range, or round the end of a word.
struct Walk { first: u32, end: u32, step: u32, base: u32 }
@group(0) @binding(0) var<storage> values: array<f32>;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;
@group(0) @binding(2) var<uniform> walk: Walk;

@compute @workgroup_size(16)
fn strides(@builtin(local_invocation_index) me: u32) {
    var sum = 0.0;
    for (var k = walk.first; k < walk.end; k += 2) {
        sum += values[walk.base + k * walk.step + me] + values[k];
    }
    for (var k = i32(walk.first); k <= i32(walk.end); k++) {
        if me % 3 != 0 {
            out[16 * (k + 1) + i32(me)] = values[k];
        }
    }
    for (var i = me; i < walk.end % 64; i += 16) {
        sum += values[i];
    }
    out[me] = sum;
}
