// Arithmetic on two tensors with broadcasting. An invocation takes four elements, a workgroup's width apart.
// Each axis is its extent and the strides of `x` and `other`. The innermost comes first, and `outermost` last.
struct Params { len: u32, operation: u32, outermost: u32, axes: array<vec3u, 8> }

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage> other: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> p: Params;

fn apply(a: vec4f, b: vec4f) -> vec4f {
    switch p.operation {
        case 0u: { return a + b; }
        case 1u: { return a - b; }
        case 2u: { return a * b; }
        case 3u: { return a / b; }
        case 4u: { return min(a, b); }
        default: { return max(a, b); }
    }
}

@compute @workgroup_size(128)
fn arithmetic(place: Place) {
    let at = group_of(place) * 512u + place.me + STEPS * 128u;
    var rest = at;
    var i = vec4u();
    var j = vec4u();
    for (var n = 0u; n < p.outermost; n++) {
        let axis = p.axes[n];
        let outer = rest / axis.x;
        let along = rest - outer * axis.x;
        i += along * axis.y;
        j += along * axis.z;
        rest = outer;
    }
    i += rest * p.axes[p.outermost].y;
    j += rest * p.axes[p.outermost].z;
    store4(at, at < vec4(p.len), apply(load4(i), vec4(other[j.x], other[j.y], other[j.z], other[j.w])));
}
