// A workgroup takes one head of a token. An invocation adds up one pair of the values' elements over a slice of the
// positions, with a softmax of its own, and the slices are joined last.
//
// Each round takes a tile of the cache, and one of this run's tokens for each slice. Those are read where they lie, so
// the same dispatch can put them in the cache. There, a head's keys have a row for each pair, and its values one for
// each position.
const SLICES = SIZE / PAIRS;
const EACH = SIZE / SLICES;
const TILE = SLICES * EACH;
const SIDE = CAPACITY * PAIRS;
const NO_SCORE = -1e30f;

var<workgroup> query: array<vec2f, PAIRS>;
var<workgroup> products: array<f32, SIZE>;
var<workgroup> scores: array<f32, SIZE>;
// An invocation's pair of sums, the sum of its weights, and the score that has the weight 1.
var<workgroup> parts: array<vec4f, SIZE>;

// Heads are counted through a token's queries, keys and values.
fn element(token: i32, head: i32, n: i32) -> f32 {
    return tokens((token * (GROUP + 2) * HEADS + head) * 2 * PAIRS + n);
}

fn rotated(token: i32, head: i32, n: i32) -> f32 {
    if HALF < PAIRS && n >= 2 * HALF {
        return element(token, head, n);
    }
    let is_first = n < HALF;
    let angle = clamp(start(0) + token, 0, CAPACITY - 1) * 2 * HALF + select(n - HALF, n, is_first);
    let other = element(token, head, n + select(-HALF, HALF, is_first));
    return element(token, head, n) * table(angle) + select(other, -other, is_first) * table(angle + HALF);
}

// A pair as the cache holds it.
fn packed(pair: vec2f) -> vec2u {
    return select(bitcast<vec2u>(pair), vec2(pack2x16float(pair), 0), IS_HALF);
}

fn unpacked(words: vec2u) -> vec2f {
    return select(bitcast<vec2f>(words), unpack2x16float(words.x), IS_HALF);
}

fn cached(index: i32) -> vec2u {
    if IS_HALF {
        return vec2(arena[cache(index)], 0);
    }
    return vec2(arena[cache(2 * index)], arena[cache(2 * index + 1)]);
}

fn keep(index: i32, words: vec2u) {
    if IS_HALF {
        arena[cache(index)] = words.x;
    } else {
        arena[cache(2 * index)] = words.x;
        arena[cache(2 * index + 1)] = words.y;
    }
}

fn run(workgroup: i32, me: i32) {
    if workgroup >= GROUP * HEADS * TOKEN_GROUPS {
        return;
    }
    let head = workgroup % (GROUP * HEADS);
    let key_head = GROUP * HEADS + head / GROUP;
    let keys = head / GROUP * 2 * SIDE;
    let slice = min(me / PAIRS, SLICES - 1);
    let pair = me % PAIRS;
    let end = count();
    let past = start(0);
    for (var token = workgroup / (GROUP * HEADS); token < end; token += TOKEN_GROUPS) {
        let fits = past >= 0 && past < CAPACITY - token;
        let own = vec2(rotated(token, head, 2 * pair), rotated(token, head, 2 * pair + 1)) * SCALE;
        var part = vec4(0, 0, 0, NO_SCORE);
        for (var round = 0; fits && (round * TILE < past || round * SLICES <= token); round++) {
            let first = round * TILE;
            let key_at = keys + first + me;
            let has_key = me < TILE && first + me < past;
            let first_value = first + slice * EACH;
            let values_at = keys + SIDE + pair;
            // A GPU with the registers for it starts all these loads before it waits for any.
            var early_keys: array<vec2u, max(EARLY * PAIRS, 1)>;
            var early_values: array<vec2u, max(EARLY * EACH, 1)>;
            if has_key {
                for (var n = 0; n < EARLY * PAIRS; n++) {
                    early_keys[n] = cached(key_at + n * CAPACITY);
                }
            }
            if first_value < past {
                for (var n = 0; n < EARLY * EACH; n++) {
                    early_values[n] = cached(values_at + min(first_value + n, past - 1) * PAIRS);
                }
            }
            let other = min(round * SLICES + slice, token);
            let key = packed(vec2(rotated(other, key_head, 2 * pair), rotated(other, key_head, 2 * pair + 1)));
            let value = packed(vec2(element(other, key_head + HEADS, 2 * pair), element(other, key_head + HEADS, 2 * pair + 1)));
            if head % GROUP == 0 && round * SLICES + me / PAIRS == token && me < SLICES * PAIRS {
                keep(keys + pair * CAPACITY + past + token, key);
                keep(values_at + (past + token) * PAIRS, value);
            }
            if me < PAIRS {
                query[me] = own;
            }
            products[me] = dot(own, unpacked(key));
            workgroupBarrier();
            var new_score = 0.0;
            for (var n = 0; n < PAIRS; n++) {
                new_score += products[slice * PAIRS + n];
            }
            if round * SLICES + slice <= token {
                let most = max(part.w, new_score);
                part = vec4(part.xyz * exp(part.w - most) + vec3(unpacked(value), 1) * exp(new_score - most), most);
            }
            var score = NO_SCORE;
            if has_key {
                score = 0;
                for (var n = 0; n < PAIRS; n++) {
                    var key = early_keys[EARLY * n];
                    if EARLY == 0 {
                        key = cached(key_at + n * CAPACITY);
                    }
                    score += dot(query[n], unpacked(key));
                }
            }
            scores[me] = score;
            workgroupBarrier();
            if first_value < past {
                var most = part.w;
                for (var n = 0; n < EACH; n++) {
                    most = max(most, scores[slice * EACH + n]);
                }
                var sums = part.xyz * exp(part.w - most);
                for (var n = 0; n < EACH; n++) {
                    var value = early_values[EARLY * n];
                    if EARLY == 0 {
                        value = cached(values_at + min(first_value + n, past - 1) * PAIRS);
                    }
                    sums += vec3(unpacked(value), 1) * exp(scores[slice * EACH + n] - most);
                }
                part = vec4(sums, most);
            }
        }
        parts[me] = part;
        workgroupBarrier();
        if me < PAIRS {
            // A slice that has seen no position fades to nothing here.
            var most = NO_SCORE;
            for (var n = 0; n < SLICES; n++) {
                most = max(most, parts[n * PAIRS + me].w);
            }
            var sums = vec3f();
            for (var n = 0; n < SLICES; n++) {
                sums += parts[n * PAIRS + me].xyz * exp(parts[n * PAIRS + me].w - most);
            }
            let bits = select(vec2(0x7fc00000u), bitcast<vec2u>(sums.xy / sums.z), fits);
            let at = p.result + u32((token * GROUP * HEADS + head) * PAIRS + me) * 2;
            arena[at] = bits.x;
            arena[at + 1] = bits.y;
        }
        workgroupBarrier();
    }
}
