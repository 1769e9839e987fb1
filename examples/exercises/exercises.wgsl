// Fill in each kernel, and have them marked: cargo run --features check --example exercises
@group(0) @binding(0) var<storage> a: array<i32>;
@group(0) @binding(1) var<storage> b: array<i32>;
@group(0) @binding(2) var<storage, read_write> out: array<i32>;
@group(0) @binding(3) var<storage, read_write> counts: array<atomic<i32>>;

var<workgroup> tile: array<i32, 128>;

// 1. Each of 64 invocations stores three times its own element of `a`.
@compute @workgroup_size(64)
fn map(@builtin(global_invocation_id) id: vec3u) {
}

// 2. Store `a - b`. There are 100 elements, but a grid is whole workgroups, so 128 invocations run.
@compute @workgroup_size(64)
fn guard(@builtin(global_invocation_id) id: vec3u) {
}

// 3. `out` has 10 rows of 12. Store the row's element of `a` times the column's element of `b`.
@compute @workgroup_size(8, 8)
fn table(@builtin(global_invocation_id) id: vec3u) {
}

// 4. Reverse the 64 elements of `a` by way of `tile`. What must come between a write and a neighbour's read?
@compute @workgroup_size(64)
fn reverse(@builtin(local_invocation_index) me: u32) {
}

// 5. The 128 elements of `a` are from 0 to 9. Count each value in `counts`.
@compute @workgroup_size(64)
fn histogram(@builtin(global_invocation_id) id: vec3u) {
}

// 6. Each of two workgroups stores the sum of its 64 elements of `a`. Six rounds of halving are enough.
@compute @workgroup_size(64)
fn sum(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) me: u32) {
}

// 7. Store the running sums of the 64 elements of `a`. Add what lies 1 back, then 2 back, then 4...
@compute @workgroup_size(64)
fn scan(@builtin(local_invocation_index) me: u32) {
}

// 8. Multiply the 16×16 matrices `a` and `b`. `tile` has room for 8×8 of each.
@compute @workgroup_size(8, 8)
fn product(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) me: vec3u) {
}
