
// A workgroup takes one head of a token, and goes through the cache in tiles. First an invocation scores one position.
// Then it adds up one pair of the values over a slice of the tile, with a softmax of its own, and these are joined last.
const SLICES = SIZE / PAIRS;
const EACH = SIZE / SLICES;
const TILE = SLICES * EACH;
const NO_SCORE = -1e30f;

var<workgroup> query: array<vec2f, PAIRS>;
var<workgroup> scores: array<f32, SIZE>;
// An invocation's pair of sums, the sum of its weights, and the score that has the weight 1.
var<workgroup> parts: array<vec4f, SIZE>;

fn cached(index: i32) -> vec2f {
    if IS_HALF {
        return unpack2x16float(cache(index));
    }
    return bitcast<vec2f>(vec2(cache(2 * index), cache(2 * index + 1)));
}

fn run(workgroup: i32, me: i32) {
    if workgroup >= GROUP * HEADS * TOKEN_GROUPS {
        return;
    }
    let head = workgroup % (GROUP * HEADS);
    let keys = head / GROUP * 2 * SIDE;
    let slice = min(me / PAIRS, SLICES - 1);
    let end = count();
    for (var token = workgroup / (GROUP * HEADS); token < end; token += TOKEN_GROUPS) {
        let last = position(token);
        if me < PAIRS {
            query[me] = vec2(rotated(token, head, 2 * me), rotated(token, head, 2 * me + 1)) * SCALE;
        }
        workgroupBarrier();
        var part = vec4(0, 0, 0, NO_SCORE);
        for (var first = 0; first <= last; first += TILE) {
            var score = 0.0;
            for (var pair = 0; pair < PAIRS; pair++) {
                score += dot(query[pair], cached(keys + pair * CAPACITY + min(first + me, last)));
            }
            scores[me] = select(NO_SCORE, score, first + me <= last);
            workgroupBarrier();
            var most = part.w;
            for (var n = 0; n < EACH; n++) {
                most = max(most, scores[n * SLICES + slice]);
            }
            var sums = part.xyz * exp(part.w - most);
            for (var n = 0; n < EACH; n++) {
                let at = n * SLICES + slice;
                let value = cached(keys + SIDE + min(first + at, last) * PAIRS + me % PAIRS);
                sums += vec3(value, 1) * exp(scores[at] - most);
            }
            part = vec4(sums, most);
            workgroupBarrier();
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
            let bits = select(vec2(0x7fc00000u), bitcast<vec2u>(sums.xy / sums.z), last >= 0);
            let at = p.result + u32((token * GROUP * HEADS + head) * PAIRS + me) * 2;
            arena[at] = bits.x;
            arena[at + 1] = bits.y;
        }
    }
}
