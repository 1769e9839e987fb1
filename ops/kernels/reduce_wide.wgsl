// `reduce` for a large GPU, on lines that are contiguous and a multiple of 4 long. `lines` counts fours of elements.
// The parts of a line take its pieces in turn, so that all read near each other.
struct Params { lines: Lines, kind: u32 }

@group(0) @binding(0) var<storage> x: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
var<immediate> p: Params;

// Past the end a sum gets zeros, and an extreme gets the last four again.
fn at(share: Share, i: u32, kind: u32) -> vec4f {
    return select(x[share.base + min(i, p.lines.len - 1u)], vec4f(), kind == SUM && i >= p.lines.len);
}

fn four(share: Share, i: u32, kind: u32) -> vec4f {
    let lanes = p.lines.lanes;
    let first = combine4(at(share, i, kind), at(share, i + lanes, kind), kind);
    return combine4(first, combine4(at(share, i + 2u * lanes, kind), at(share, i + 3u * lanes, kind), kind), kind);
}

fn lane_total(share: Share, kind: u32) -> vec4f {
    let lanes = p.lines.lanes;
    var total = at(share, p.lines.len, kind);
    for (var i = share.start + share.lane; i < p.lines.len; i += p.lines.parts * 8u * lanes) {
        total = combine4(total, combine4(four(share, i, kind), four(share, i + 4u * lanes, kind), kind), kind);
    }
    return total;
}

@compute @workgroup_size(128)
fn reduce(place: Place) {
    let share = share_of(place, p.lines);
    // Each kind has a loop of its own, since choosing for every element would hold up the loads.
    var total: vec4f;
    switch p.kind {
        case SUM: { total = lane_total(share, SUM); }
        case MIN: { total = lane_total(share, MIN); }
        default: { total = lane_total(share, MAX); }
    }
    let result = tree(fold(total, p.kind), p.kind, share, p.lines.lanes);
    if share.live && share.lane == 0u {
        y[share.job] = result;
    }
}
