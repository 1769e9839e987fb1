
// What the ops that move a window share. Each has a `quad`, which makes four channels of one pixel.
struct Params {
    height: u32, width: u32, channels: u32,
    out_height: u32, out_width: u32, out_channels: u32,
    rows: u32, columns: u32,
    stride_y: u32, stride_x: u32,
    dilation_y: u32, dilation_x: u32,
    top: u32, left: u32,
    pixels: u32,
    in_zero: i32, out_zero: i32, low: i32, high: i32,
    weights_at: u32,
}

var<immediate> p: Params;

// A window's first tap, which wraps below zero in the padding, and the first row of its picture.
struct Corner { y: u32, x: u32, picture: u32 }

fn corner_of(pixel: u32) -> Corner {
    let row = pixel / p.out_width;
    let picture = row / p.out_height;
    let down = (row - picture * p.out_height) * p.stride_y;
    return Corner(down - p.top, (pixel - row * p.out_width) * p.stride_x - p.left, picture * p.height);
}

// Four bytes of `x` from any byte on. Those past its end are junk.
fn word_at(byte: u32) -> u32 {
    let first = x[byte / 4u];
    let skip = (byte & 3u) * 8u;
    if skip == 0u {
        return first;
    }
    return (first >> skip) | (x[min(byte / 4u + 1u, arrayLength(&x) - 1u)] << (32u - skip));
}

// An invocation makes one word of `y`. That is one quad, unless the channels are not a multiple of four.
fn invocation(place: Place) {
    let word = group_of(place) * 64u + place.me;
    let end = min(word * 4u + 4u, p.pixels * p.out_channels);
    var index = word * 4u;
    if index >= end {
        return;
    }
    var packed = 0u;
    while index < end {
        let pixel = index / p.out_channels;
        let channel = index - pixel * p.out_channels;
        let made = word_of(clamp(quad(corner_of(pixel), channel / 4u), vec4i(p.low), vec4i(p.high)));
        let count = min(4u - (channel & 3u), p.out_channels - channel);
        let wanted = (made >> ((channel & 3u) * 8u)) & (0xffffffffu >> (32u - count * 8u));
        packed |= wanted << ((index & 3u) * 8u);
        index += count;
    }
    y[word] = packed;
}
