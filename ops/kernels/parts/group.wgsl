
// A list of workgroups is folded into rows, since one axis of a grid may hold only 65,535.
struct Place {
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) me: u32,
}

// The workgroup's position in that list. The last row may have some to spare.
fn group_of(place: Place) -> u32 {
    return place.group.y * place.groups.x + place.group.x;
}
