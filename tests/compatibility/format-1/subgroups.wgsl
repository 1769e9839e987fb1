@group(0) @binding(0) var<storage, read_write> sums: array<u64>;

@compute @workgroup_size(4) fn subgroups(@builtin(local_invocation_index) n: u32) {
    sums[n] = u64(subgroupInclusiveAdd(n + 1)) << 40u;
}
