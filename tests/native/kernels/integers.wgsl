// Every primitive on words, of values that differ between lanes and of values that do not.
@group(0) @binding(0) var<storage> words: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<array<u32, 48>>;

fn all_of(a: u32, b: u32, first: u32, row: u32) {
    let i = bitcast<i32>(a);
    let j = bitcast<i32>(b);
    let results = array(
        a / b, a % b, u32(i / j), u32(i % j), a / 7, u32(i % -5), a << b, a >> b, u32(i >> b), a * b - (a ^ ~b),
        min(a, b), max(a, b), u32(min(i, j)), u32(max(i, j)), countOneBits(a), countLeadingZeros(a), reverseBits(a),
        dot4U8Packed(a, b), u32(dot4I8Packed(a, b)), extractBits(a, b % 40, b / 64 % 40), firstTrailingBit(a),
        u32(a < b) + 2 * u32(a <= b) + 4 * u32(i < j) + 8 * u32(i <= j) + 16 * u32(a == b) + 32 * u32(a != b),
        pack2x16float(unpack2x16float(a & 0xbfffbfff).yx), select(a, b, (a & 1) == 0 || b > 9),
    );
    for (var n = 0u; n < 24; n++) {
        out[row][first + n] = results[n];
    }
}

@compute @workgroup_size(16)
fn integers(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    let row = id.y * 32 + id.x;
    all_of(words[id.x], words[id.y], 0, row);
    all_of(words[group.y], words[31 - group.y], 24, row);
}
