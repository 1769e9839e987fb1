// A cascade of second-order sections in direct form I. An invocation filters one row, a section at a time.
struct Params { rows: u32, len: u32, sections: u32 }

@group(0) @binding(0) var<storage> x: array<f32>;
// For each section: those of its input, of the two before it, and of its last two results.
@group(0) @binding(1) var<storage> factors: array<f32>;
// For each row and section: the last two inputs, and the last two results.
@group(0) @binding(2) var<storage> before: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;
@group(0) @binding(4) var<storage, read_write> after: array<vec4f>;
var<immediate> p: Params;

@compute @workgroup_size(64)
fn biquads(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= p.rows {
        return;
    }
    for (var section = 0u; section < p.sections; section++) {
        let at = section * 5u;
        let earlier = vec4f(factors[at + 1u], factors[at + 2u], factors[at + 3u], factors[at + 4u]);
        var history = before[id.x * p.sections + section];
        for (var n = id.x * p.len; n < (id.x + 1u) * p.len; n++) {
            var input = x[n];
            if section > 0u {
                input = y[n];
            }
            let result = input * factors[at] + dot(history, earlier);
            y[n] = result;
            history = vec4f(input, history.x, result, history.z);
        }
        after[id.x * p.sections + section] = history;
    }
}
