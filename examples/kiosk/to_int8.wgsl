// Spreads grey over a model's whole input range, so that black is -128 and white is 127: four pixels at a time.
@group(0) @binding(0) var<storage> picture: array<u32>;
@group(0) @binding(1) var<storage, read_write> input: array<u32>;

@compute @workgroup_size(64)
fn to_int8(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&input) {
        input[id.x] = picture[id.x] ^ 0x80808080u;
    }
}
