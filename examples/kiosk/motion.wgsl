// Counts the pixels that have changed since the last picture, and keeps this one for the next time.
// An invocation takes one word: four pixels.
struct Params { width: u32, pixels: u32 }
struct Motion { count: atomic<u32>, sum_x: atomic<u32>, sum_y: atomic<u32> }

@group(0) @binding(0) var<storage> picture: array<u32>;
@group(0) @binding(1) var<storage, read_write> previous: array<u32>;
@group(0) @binding(2) var<storage, read_write> motion: Motion;
var<immediate> p: Params;

// A change of up to this many grey levels is the sensor's noise.
const NOISE = 24;

@compute @workgroup_size(64)
fn detect(@builtin(global_invocation_id) id: vec3u) {
    let first = id.x * 4u;
    if first >= p.pixels {
        return;
    }
    let change = abs(vec4i(unpack4xU8(picture[id.x])) - vec4i(unpack4xU8(previous[id.x])));
    previous[id.x] = picture[id.x];
    for (var at = first; at < min(first + 4u, p.pixels); at++) {
        if change[at - first] > NOISE {
            atomicAdd(&motion.count, 1u);
            atomicAdd(&motion.sum_x, at % p.width);
            atomicAdd(&motion.sum_y, at / p.width);
        }
    }
}
