
// What the GPU forms of the ops with filters share. A team of invocations makes four channels of one pixel, and each
// member takes some steps of the sums. A kernel supplies `step_count`, `head_of`, `heads` and `step_sums`.
const WIDTH = 64u;

var<workgroup> parts: array<vec4i, WIDTH>;

// The element of `x` at which a tap's pixel starts, or `OUTSIDE` in the padding.
const OUTSIDE = 0xffffffffu;

fn under(corner: Corner, tap: u32) -> u32 {
    let row = tap / p.columns;
    let down = corner.y + row * p.dilation_y;
    let across = corner.x + (tap - row * p.columns) * p.dilation_x;
    let is_inside = (down < p.height) & (across < p.width);
    return select(OUTSIDE, ((corner.picture + down) * p.width + across) * p.channels, is_inside);
}

// A word of the pixel that starts at `first`, from `channel` on.
fn channels_of(first: u32, channel: u32) -> u32 {
    return select(word_at(select(first, 0u, first == OUTSIDE) + channel), u32(p.in_zero & 255) * 0x01010101u, first == OUTSIDE);
}

fn team(place: Place) {
    let quads = (p.out_channels + 3u) / 4u;
    // The grid says how many invocations there are for each team.
    let bits = firstLeadingBit(clamp(place.groups.x * place.groups.y * WIDTH / (p.pixels * quads), 1u, WIDTH));
    let member = place.me & ((1u << bits) - 1u);
    let number = (group_of(place) * WIDTH + place.me) >> bits;
    let pixel = number / quads;
    let channel = (number - pixel * quads) * 4u;
    let corner = corner_of(pixel);
    let head = head_of(channel / 4u);
    var sums = vec4i();
    for (var step = member; step < select(0u, step_count(), pixel < p.pixels); step += 1u << bits) {
        sums += step_sums(corner, head, channel, step);
    }
    if bits != 0u {
        parts[place.me] = sums;
        workgroupBarrier();
    }
    if member != 0u || pixel >= p.pixels {
        return;
    }
    for (var other = 1u; other < (1u << bits); other++) {
        sums += parts[place.me + other];
    }
    let results = requantise(sums + heads(head, 0u), heads(head, 1u), heads(head, 2u));
    let made = word_of(clamp(results, vec4i(p.low), vec4i(p.high)));
    let index = pixel * p.out_channels + channel;
    if p.out_channels % 4u == 0u {
        atomicStore(&shared_y[index / 4u], made);
        return;
    }
    for (var n = 0u; n < min(p.out_channels - channel, 4u); n++) {
        store_byte(index + n, i32(made >> (n * 8u)));
    }
}
