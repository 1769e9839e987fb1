
// What the ops with filters share. A workgroup makes one channel of one pixel.
const BATCH = 8u;
fn batch(k: u32) -> Sum { return terms_8(k); }

var<private> window: Corner;
var<private> out_channel: u32;
// Where the quad of weights for that channel starts, in elements of `weights`.
var<private> quad_start: u32;

// One channel of the pixel under a tap of the window.
fn under(tap: u32, channel: u32) -> i32 {
    let down = window.y + tap / p.columns * p.dilation_y;
    let across = window.x + tap % p.columns * p.dilation_x;
    var value = p.in_zero;
    if down < p.height && across < p.width {
        let at = ((window.picture + down) * p.width + across) * p.channels + channel;
        value = byte_of(x[at / 4u], at);
    }
    return value;
}

fn long_invocation(place: Place) {
    let index = group_of(place);
    if index >= p.pixels * p.out_channels {
        return;
    }
    window = corner_of(index / p.out_channels);
    out_channel = index % p.out_channels;
    quad_start = start_of(out_channel / 4u);
    let sum = head_word(0u) + join_terms(filter_len(), place.me);
    if place.me == 0u {
        store_byte(index, clamp(p.out_zero + rescale(sum, head_word(1u), head_word(2u)), p.low, p.high));
    }
}
