// The sum, least or greatest element of each part of each line.
struct Params { lines: Lines, kind: u32 }

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
var<immediate> p: Params;

@compute @workgroup_size(128)
fn reduce(place: Place) {
    let share = share_of(place, p.lines);
    let lanes = p.lines.lanes;
    // Fixed point has no infinity, and a line's own first element changes neither its least nor its greatest.
    let neutral = vec4(select(x[share.base], 0.0, p.kind == SUM));
    var total = neutral;
    for (var i = share.start + share.lane; i < share.end; i += 8u * lanes) {
        let first = i + STEPS * lanes;
        let second = first + 4u * lanes;
        let a = select(neutral, load4(share.base + first * p.lines.inner), first < vec4(share.end));
        let b = select(neutral, load4(share.base + second * p.lines.inner), second < vec4(share.end));
        total = combine4(total, combine4(a, b, p.kind), p.kind);
    }
    let result = tree(fold(total, p.kind), p.kind, share, lanes);
    if share.live && share.lane == 0u {
        y[share.job] = result;
    }
}
