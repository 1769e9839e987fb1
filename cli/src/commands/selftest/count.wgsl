// Takes `data[0]` steps of a random number generator, and leaves how many ran and where they ended.
@group(0) @binding(0) var<storage, read_write> data: array<u32, 2>;

@compute @workgroup_size(1)
fn main() {
    let steps = data[0];
    var state = data[1];
    var step = 0u;
    for (; step < steps; step++) {
        state = (state ^ (state >> 15)) * 1664525 + 1013904223;
    }
    data = array(step, state);
}
