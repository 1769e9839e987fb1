// Subgroup operations in loops that invocations leave one by one, and beside barriers of both kinds.
@group(0) @binding(0) var<storage, read_write> found: array<u32>;
var<workgroup> cells: array<u32, 150>;

@compute @workgroup_size(10, 15)
fn main(@builtin(local_invocation_index) n: u32, @builtin(workgroup_id) group: vec3u, @builtin(subgroup_id) subgroup: u32) {
    var x = (n + 150u * group.x + 1u) * 2654435761u;
    for (var turn = 0u; turn < x % 5u; turn++) {
        if x % 3u == 0u {
            x += subgroupExclusiveAdd(x) + dot(subgroupBallot(x % 2u == 0u), vec4u(1u, 3u, 5u, 7u));
        } else {
            x ^= u32(subgroupMax(f32(x % 999u))) + subgroupBroadcastFirst(x);
        }
    }
    cells[n] = x;
    subgroupBarrier();
    x += cells[n ^ 1u] + quadSwapX(x);
    workgroupBarrier();
    found[n + 150u * group.x] = (x + cells[149u - n] + subgroup) | 1u;
}
