
// An invocation stores a pair of one token's key, and of its value.
fn run(workgroup: i32, me: i32) {
    let invocation = workgroup * SIZE + me;
    let pair = invocation % PAIRS;
    let head = invocation / PAIRS % HEADS;
    let token = invocation / (PAIRS * HEADS);
    let place = position(token);
    if token >= count() || place < 0 {
        return;
    }
    let keys = GROUP * HEADS + head;
    let value = head_start(token, keys + HEADS) + 2 * pair;
    let both = vec4(rotated(token, keys, 2 * pair), rotated(token, keys, 2 * pair + 1), tokens(value), tokens(value + 1));
    keep(2 * head * SIDE + pair * CAPACITY + place, both.xy);
    keep((2 * head + 1) * SIDE + place * PAIRS + pair, both.zw);
}

fn keep(index: i32, pair: vec2f) {
    if IS_HALF {
        arena[p.result + u32(index)] = pack2x16float(pair);
    } else {
        store(2 * index, pair.x);
        store(2 * index + 1, pair.y);
    }
}
