// Counts the primes below the grid's size, by trial division.

@group(0) @binding(0) var<storage, read_write> count: atomic<u32>;

@compute @workgroup_size(8)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    var prime = id.x >= 2;
    for (var divisor = 2u; prime && divisor * divisor <= id.x; divisor++) {
        prime = id.x % divisor != 0;
    }
    if prime {
        atomicAdd(&count, 1u);
    }
}
