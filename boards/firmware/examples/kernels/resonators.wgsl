// A bank of band-pass filters, one to an invocation. Each rings for longer than a block, so its state lasts.

const RATE = 500.0;
const TURN = 6.2831853 / RATE;
const ANGLES = vec3(50.0, 125.0, 200.0) * TURN;
// The poles' radius: a filter's ringing fades over about 50 samples.
const RADIUS = 0.98;
const FEEDBACK = 2.0 * RADIUS * cos(ANGLES);
// Makes the gain 1 at the centre of each band.
const GAIN = 2.0 * (1.0 - RADIUS) * sin(ANGLES);

@group(0) @binding(0) var<storage> block: array<f32>;
// The last two outputs of each filter, newest first.
@group(0) @binding(1) var<storage, read_write> bands: array<vec2<f32>, 3>;
// The largest swing of each band in this block.
@group(0) @binding(2) var<storage, read_write> levels: array<f32, 3>;

@compute @workgroup_size(3)
fn main(@builtin(local_invocation_index) i: u32) {
    var band = bands[i];
    var level = 0.0;
    for (var n = 0u; n < arrayLength(&block); n++) {
        let next = GAIN[i] * block[n] + FEEDBACK[i] * band.x - RADIUS * RADIUS * band.y;
        band = vec2(next, band.x);
        level = max(level, abs(next));
    }
    bands[i] = band;
    levels[i] = level;
}
