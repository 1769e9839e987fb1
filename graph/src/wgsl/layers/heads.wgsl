// The cache holds pairs of elements. A head's keys have a row for each pair, and its values one for each position.
const SIDE = CAPACITY * PAIRS;

// A token's position, or -1 if the cache has no such place.
fn position(token: i32) -> i32 {
    let first = start(0);
    return select(-1, first + token, first >= 0 && first < CAPACITY - token);
}

// Where a head starts. They are counted through a token's queries, keys and values.
fn head_start(token: i32, head: i32) -> i32 {
    return (token * (GROUP + 2) * HEADS + head) * 2 * PAIRS;
}

fn rotated(token: i32, head: i32, element: i32) -> f32 {
    let at = head_start(token, head);
    if element >= 2 * HALF {
        return tokens(at + element);
    }
    let is_first = element < HALF;
    let angle = max(position(token), 0) * 2 * HALF + select(element - HALF, element, is_first);
    let other = tokens(at + element + select(-HALF, HALF, is_first));
    return tokens(at + element) * table(angle) + select(other, -other, is_first) * table(angle + HALF);
}
