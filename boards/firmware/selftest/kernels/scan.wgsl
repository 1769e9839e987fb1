// Running sums, in five rounds between barriers.

@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;

var<workgroup> sums: array<f32, 32>;

@compute @workgroup_size(32)
fn main(@builtin(local_invocation_index) i: u32) {
    var sum = input[i];
    for (var reach = 1u; reach < 32; reach *= 2) {
        sums[i] = sum;
        workgroupBarrier();
        if i >= reach {
            sum += sums[i - reach];
        }
        workgroupBarrier();
    }
    output[i] = sum;
}
