// Layer normalisation of each row. The variance is taken about the mean, so a large mean does not cancel it.
struct Params { lines: Lines, epsilon: f32 }

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage> scale: array<f32>;
@group(0) @binding(2) var<storage> shift: array<f32>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;
var<immediate> p: Params;

@compute @workgroup_size(128)
fn layer_norm(place: Place) {
    let share = share_of(place, p.lines);
    let step = 4u * p.lines.lanes;
    let first = share.lane + STEPS * p.lines.lanes;
    let end = vec4(select(0u, p.lines.len, share.live));
    let len = f32(p.lines.len);

    // Summing differences from one element keeps the sum small, which fixed point needs.
    let origin = x[share.base];
    var sum = vec4f();
    for (var i = first; i.x < end.x; i += step) {
        sum += select(vec4f(), load4(share.base + i) - origin, i < end);
    }
    let mean = origin + tree(fold(sum, SUM), SUM, share, p.lines.lanes) / len;

    var squares = vec4f();
    for (var i = first; i.x < end.x; i += step) {
        let apart = select(vec4f(), load4(share.base + i) - mean, i < end);
        squares += apart * apart;
    }
    let gain = inverseSqrt(tree(fold(squares, SUM), SUM, share, p.lines.lanes) / len + p.epsilon);

    for (var i = first; i.x < end.x; i += step) {
        let normal = (load4(share.base + i) - mean) * gain;
        let scaled = normal * vec4(scale[i.x], scale[i.y], scale[i.z], scale[i.w]);
        store4(share.base + i, i < end, scaled + vec4(shift[i.x], shift[i.y], shift[i.z], shift[i.w]));
    }
}
