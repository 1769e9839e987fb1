
// Stands in for `group.wgsl` and `across.wgsl` on a device with subgroups.
struct Place {
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) me: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
}

fn group_of(place: Place) -> u32 {
    return place.group.y * place.groups.x + place.group.x;
}

// Nothing says which invocations form a subgroup, so they help only when the whole workgroup has one row.
fn across(value: f32, kind: u32, place: Place, share: Share) -> f32 {
    if p.lines.lanes != 128u {
        return tree(value, kind, share, p.lines.lanes);
    }
    let mine = select(subgroupMax(value), subgroupAdd(value), kind == SUM);
    if place.me == subgroupMin(place.me) {
        lane_values[place.subgroup] = mine;
    }
    workgroupBarrier();
    var result = lane_values[0];
    for (var other = 1u; other < place.subgroups; other++) {
        result = combine(result, lane_values[other], kind);
    }
    workgroupBarrier();
    return result;
}
