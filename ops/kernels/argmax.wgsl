// The position of the first greatest element of each part of each line. A second pass picks among those.
struct Params { lines: Lines, candidates: u32 }

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage> candidates: array<u32>;
@group(0) @binding(2) var<storage, read_write> y: array<u32>;
var<immediate> p: Params;

var<workgroup> values: array<f32, 128>;
var<workgroup> positions: array<u32, 128>;

@compute @workgroup_size(128)
fn argmax(place: Place) {
    let share = share_of(place, p.lines);
    var best = x[share.base];
    var position = 0u;
    for (var i = share.start + share.lane; i < select(p.candidates, share.end, p.candidates == 0u); i += p.lines.lanes) {
        var at = i;
        if p.candidates != 0u {
            at = candidates[i * p.lines.count + share.job];
        }
        let value = x[share.base + at * p.lines.inner];
        if value > best {
            best = value;
            position = at;
        }
    }
    for (var half = p.lines.lanes >> 1u; half > 0u; half >>= 1u) {
        if share.lane >= half {
            values[share.me] = best;
            positions[share.me] = position;
        }
        workgroupBarrier();
        if share.lane < half {
            let other = share.me + half * share.gap;
            if values[other] > best || (values[other] == best && positions[other] < position) {
                best = values[other];
                position = positions[other];
            }
        }
        workgroupBarrier();
    }
    if share.live && share.lane == 0u {
        y[share.job] = position;
    }
}
