// Softmax of each row. A lane keeps its first HELD × 4 elements in registers, so most rows are read once.
struct Params { lines: Lines }
const HELD = 8u;

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
var<immediate> p: Params;

@compute @workgroup_size(128)
fn softmax(place: Place) {
    let share = share_of(place, p.lines);
    let step = 4u * p.lines.lanes;
    let first = share.base + share.lane + STEPS * p.lines.lanes;
    let end = vec4(share.base + select(0u, p.lines.len, share.live));
    // Past the end of the row, its last element stands in.
    let last = vec4(share.base + p.lines.len - 1u);

    var held: array<vec4f, HELD>;
    // A lane without a row reads nothing, since in place another workgroup may be writing it.
    if share.live {
        for (var n = 0u; n < HELD; n++) {
            held[n] = load4(min(first + n * step, last));
        }
    }
    var greatest = held[0];
    for (var n = 1u; n < HELD; n++) {
        greatest = max(greatest, held[n]);
    }
    for (var at = first + HELD * step; at.x < end.x; at += step) {
        greatest = max(greatest, load4(min(at, last)));
    }
    let top = across(fold(greatest, MAX), MAX, place, share);

    var sum = vec4f();
    for (var n = 0u; n < HELD; n++) {
        held[n] = select(vec4f(), exp(held[n] - top), first + n * step < end);
        sum += held[n];
    }
    for (var at = first + HELD * step; at.x < end.x; at += step) {
        sum += select(vec4f(), exp(load4(min(at, last)) - top), at < end);
    }
    let total = select(1.0, across(fold(sum, SUM), SUM, place, share), share.live);

    for (var n = 0u; n < HELD; n++) {
        store4(first + n * step, first + n * step < end, held[n] / total);
    }
    for (var at = first + HELD * step; at.x < end.x; at += step) {
        store4(at, at < end, exp(load4(select(at.xxxx, at, at < end)) - top) / total);
    }
}
