// Running sums along each line. If lines have several parts, a first pass finds only the parts' totals.
struct Params { lines: Lines, totals_only: u32 }
alias Value = f32;

@group(0) @binding(0) var<storage> x: array<Value>;
@group(0) @binding(1) var<storage, read_write> totals: array<Value>;
@group(0) @binding(2) var<storage, read_write> y: array<Value>;
var<immediate> p: Params;

var<workgroup> sums: array<Value, 128>;

// The sum of the values of the lanes before this one, and of all the lanes.
fn scan(value: Value, share: Share) -> vec2<Value> {
    var sum = value;
    sums[share.me] = sum;
    workgroupBarrier();
    for (var reach = 1u; reach < p.lines.lanes; reach <<= 1u) {
        if share.lane >= reach {
            sum += sums[share.me - reach * share.gap];
        }
        workgroupBarrier();
        sums[share.me] = sum;
        workgroupBarrier();
    }
    let before = select(Value(), sums[share.me - share.gap], share.lane > 0u);
    let whole = sums[share.me + (p.lines.lanes - 1u - share.lane) * share.gap];
    workgroupBarrier();
    return vec2(before, whole);
}

@compute @workgroup_size(128)
fn prefix_sum(place: Place) {
    let share = share_of(place, p.lines);
    let lanes = p.lines.lanes;
    var mine = Value();
    if p.totals_only != 0u {
        for (var i = share.start + share.lane; i < share.end; i += lanes) {
            mine += x[share.base + i * p.lines.inner];
        }
    } else if share.live {
        for (var at = share.job % p.lines.count + share.lane * p.lines.count; at < share.job; at += lanes * p.lines.count) {
            mine += totals[at];
        }
    }
    var carry = scan(mine, share).y;
    if p.totals_only != 0u {
        if share.live && share.lane == 0u {
            totals[share.job] = carry;
        }
        return;
    }
    for (var done = 0u; done < p.lines.part_len; done += 4u * lanes) {
        let along = share.start + done + 4u * share.lane + vec4(0u, 1u, 2u, 3u);
        let at = share.base + along * p.lines.inner;
        let wanted = along < vec4(share.end);
        var v = vec4<Value>();
        if wanted.x { v.x = x[at.x]; }
        if wanted.y { v.y = x[at.y]; }
        if wanted.z { v.z = x[at.z]; }
        if wanted.w { v.w = x[at.w]; }
        v.y += v.x;
        v.z += v.y;
        v.w += v.z;
        let others = scan(v.w, share);
        v += carry + others.x;
        carry += others.y;
        if wanted.x { y[at.x] = v.x; }
        if wanted.y { y[at.y] = v.y; }
        if wanted.z { y[at.z] = v.z; }
        if wanted.w { y[at.w] = v.w; }
    }
}
