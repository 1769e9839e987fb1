// Every operation on words, each kind of memory, branches, barriers and atomics.
@group(0) @binding(0) var<storage> x: array<vec2u>;
@group(0) @binding(1) var<storage, read_write> y: array<array<u32, 28>>;
@group(0) @binding(2) var<storage, read_write> total: atomic<u32>;
var<workgroup> tile: array<u32, 2>;
const PRIMES = array(2u, 3, 5, 7, 11);

@compute @workgroup_size(2)
fn words(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_index) me: u32,
    @builtin(num_workgroups) groups: vec3u,
) {
    let a = x[id.x].x;
    let b = x[id.x].y;
    let s = i32(a);
    let t = i32(b);
    tile[me] = a;
    workgroupBarrier();
    storageBarrier();
    atomicAdd(&total, b);

    var local = array(a, b, 9);
    local[b % 3] += 1;
    var steps = 0u;
    for (var n = b % 64 + 1; n != 1; steps++) {
        if n % 2 == 0 { n /= 2; } else { n = 3 * n + 1; }
    }
    var sum = 0u;
    for (var i = 0u; i < arrayLength(&x); i++) { sum += x[i].y; }
    let order = u32(a == b) + 2 * u32(a != b) + 4 * u32(a < b) + 8 * u32(a <= b) + 16 * u32(s < t) + 32 * u32(s <= t);
    y[id.x] = array(
        a - b, a * b + me, a / b, a % b, u32(s / t), u32(s % t), (a & b) + (a | b) * (a ^ ~b),
        a << b, a >> b, u32(s >> b), min(a, b), max(a, b), u32(min(s, t)), u32(max(s, t)),
        countLeadingZeros(a), countOneBits(a), reverseBits(a), dot4U8Packed(a, b), u32(dot4I8Packed(a, b)), a / 7,
        order, tile[1 - me], local[a % 3], PRIMES[b], steps, sum, groups.x, x[a].y,
    );
}
