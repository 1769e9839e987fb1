// An invocation copies a chunk of one token's row, if this step has that row.
fn run(workgroup: i32, me: i32) {
    let token = (workgroup * SIZE + me) / CHUNKS;
    let chunk = (workgroup * SIZE + me) % CHUNKS;
    if token >= count() {
        return;
    }
    let row = clamp(tokens(token), 0, ALL_ROWS - 1) - FIRST;
    if row < 0 || row >= ROWS {
        return;
    }
    var weights = decode(fetch0(row, chunk));
    for (var n = 0; n < 8; n++) {
        store((token * CHUNKS + chunk) * 8 + n, weights[n / 4][n % 4]);
    }
}
