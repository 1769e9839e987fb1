
const SUM = 0u;
const MIN = 1u;
const MAX = 2u;

var<workgroup> lane_values: array<f32, 128>;

fn combine(a: f32, b: f32, kind: u32) -> f32 {
    return select(select(max(a, b), min(a, b), kind == MIN), a + b, kind == SUM);
}

fn combine4(a: vec4f, b: vec4f, kind: u32) -> vec4f {
    return select(select(max(a, b), min(a, b), kind == MIN), a + b, kind == SUM);
}

fn fold(v: vec4f, kind: u32) -> f32 {
    return combine(combine(v.x, v.y, kind), combine(v.z, v.w, kind), kind);
}

// Combines the values of a part's lanes, and gives each of them the result.
fn tree(value: f32, kind: u32, share: Share, lanes: u32) -> f32 {
    lane_values[share.me] = value;
    workgroupBarrier();
    for (var half = lanes >> 1u; half > 0u; half >>= 1u) {
        if share.lane < half {
            lane_values[share.me] = combine(lane_values[share.me], lane_values[share.me + half * share.gap], kind);
        }
        workgroupBarrier();
    }
    let result = lane_values[share.me - share.lane * share.gap];
    workgroupBarrier();
    return result;
}
