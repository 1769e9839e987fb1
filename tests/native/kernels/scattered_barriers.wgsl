// Barriers under conditions that come from memory: uniform or not, as the data has it.
@group(0) @binding(0) var<storage> rounds: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<u32>;
var<workgroup> ring: array<u32, 20>;

@compute @workgroup_size(20)
fn scattered_barriers(@builtin(local_invocation_index) me: u32) {
    var mine = array(me, 1u, 2u);
    if rounds[me] == 99 {
        return;
    }
    for (var round = 0u; round < rounds[me]; round++) {
        if round == 1 + rounds[me] / 4 {
            continue;
        }
        ring[me] = mine[round % 3] + me;
        workgroupBarrier();
        if (round + rounds[me]) % 2 == 0 {
            mine[me % 3] += ring[(me + 1) % 20];
            workgroupBarrier();
        } else {
            mine[0] ^= ring[19 - me];
            workgroupBarrier();
            if round > 4 {
                break;
            }
        }
    }
    if me == 7 {
        return;
    }
    out[me] = mine[0] + 3 * mine[1] + 5 * mine[2];
}
