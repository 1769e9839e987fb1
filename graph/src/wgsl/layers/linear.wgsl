// A workgroup makes LINES results of each of its tokens, and MEMBERS invocations share each result's sum.
// One token is bound by the wait for memory, so every load that can be is started before the first barrier.
const LINES = SIZE / MEMBERS;
const TILE = LOADS * MEMBERS;

var<workgroup> staged: array<vec4f, 2 * TILE + 1>;
var<workgroup> squares: array<f32, SIZE>;
// An invocation's part of the first matrix's sum, of the second's, and of the token's squares.
var<workgroup> parts: array<vec4f, SIZE>;

fn product(raw: Raw, chunk: i32) -> f32 {
    let weights = decode(raw);
    return dot(weights[0], staged[chunk]) + dot(weights[1], staged[TILE + chunk]);
}

// Brings a tile of the token to workgroup memory. The norm's divisor is left until the sums are whole.
fn stage(token: i32, tile: i32, me: i32) {
    var square = 0.0;
    for (var turn = 0; turn < (2 * TILE + SIZE - 1) / SIZE; turn++) {
        let quad = turn * SIZE + me;
        let column = min(tile * 8 + quad * 4, CHUNKS * 8 - 4);
        let at = token * CHUNKS * 8 + column;
        let x = vec4(tokens(at), tokens(at + 1), tokens(at + 2), tokens(at + 3));
        let scaled = x * vec4(gain(column), gain(column + 1), gain(column + 2), gain(column + 3));
        let is_own = quad < 2 * TILE && tile * 2 + quad < CHUNKS * 2;
        square += select(0, dot(x, x), is_own);
        staged[select(2 * TILE, quad % 2 * TILE + quad / 2, quad < 2 * TILE)] = select(vec4f(), scaled, is_own);
    }
    if HAS_GAIN {
        squares[me] = square;
    }
}

fn run(workgroup: i32, me: i32) {
    var token = select(0, workgroup / GROUPS * TOKENS_EACH, TOKENS > TOKENS_EACH);
    let end = min(count(), token + TOKENS_EACH);
    if token > 0 && token >= end {
        return;
    }
    let own = share(workgroup % GROUPS);
    // Neighbours load neighbouring words: those of one row if it has floats, and those of one column otherwise.
    let line = select(me / MEMBERS, me % LINES, HAS_BLOCKS);
    let member = select(me % MEMBERS, me / LINES, HAS_BLOCKS);
    let stores = me < LINES && own.row + me < own.rows;
    let result = own.first + min(own.row + me % LINES, own.rows - 1);
    loop {
        let addend = bias(result) + residual(token * RESULTS + result);
        var sums = vec4f();
        for (var tile = 0; tile < CHUNKS; tile += TILE) {
            var raw = fetch(own.matrix, min(own.row + line, own.rows - 1), tile + member);
            if tile > 0 {
                workgroupBarrier();
            }
            stage(token, tile, me);
            workgroupBarrier();
            for (var n = 0; n < LOADS; n++) {
                let chunk = n * MEMBERS + member;
                sums.x += product(raw[n], chunk);
                if SIDES == 2 {
                    sums.y += product(raw[(SIDES - 1) * LOADS + n], chunk);
                }
            }
            if HAS_GAIN {
                for (var n = 0; n < LINES; n++) {
                    sums.z += squares[n * MEMBERS + member];
                }
            }
        }
        parts[member * LINES + line] = sums;
        workgroupBarrier();
        if stores {
            var total = vec4f();
            for (var n = 0; n < MEMBERS; n++) {
                total += parts[n * LINES + me];
            }
            if HAS_GAIN {
                total *= inverseSqrt(total.z / f32(CHUNKS * 8) + EPSILON);
            }
            if SIDES == 2 {
                let power = exp(-abs(total.x));
                total.x *= select(1.0, power, total.x < 0) / (1 + power) * total.y;
            }
            store(token * RESULTS + result, total.x + addend);
        }
        token++;
        if token >= end {
            break;
        }
    }
}
