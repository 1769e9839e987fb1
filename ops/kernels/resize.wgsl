// Resizes a picture of bytes in integers, so that every device gives the same ones. An invocation makes one word.
struct Params { old: vec2u, wanted: vec2u, channels: u32, area: u32 }

@group(0) @binding(0) var<storage> picture: array<u32>;
@group(0) @binding(1) var<storage, read_write> resized: array<u32>;
var<immediate> p: Params;

fn sample(x: u32, y: u32, channel: u32) -> u32 {
    let at = (y * p.old.x + x) * p.channels + channel;
    return (picture[at >> 2u] >> (at * 8u)) & 255u;
}

// Pixels' centres are aligned, and weights have 11 bits.
fn bilinear(pixel: vec2u, channel: u32) -> u32 {
    let centre = max((2u * pixel + 1u) * p.old, p.wanted) - p.wanted;
    let near = centre / (2u * p.wanted);
    let far = min(near + 1u, p.old - 1u);
    let weight = ((centre - near * 2u * p.wanted) * 2048u + p.wanted) / (2u * p.wanted);
    let rest = 2048u - weight;
    let upper = sample(near.x, near.y, channel) * rest.x + sample(far.x, near.y, channel) * weight.x;
    let lower = sample(near.x, far.y, channel) * rest.x + sample(far.x, far.y, channel) * weight.x;
    return (upper * rest.y + lower * weight.y + (1u << 21u)) >> 22u;
}

fn area(pixel: vec2u, channel: u32) -> u32 {
    let start = pixel * p.old / p.wanted;
    let end = ((pixel + 1u) * p.old + p.wanted - 1u) / p.wanted;
    let count = (end.x - start.x) * (end.y - start.y);
    var sum = count / 2u;
    for (var y = start.y; y < end.y; y++) {
        for (var x = start.x; x < end.x; x++) {
            sum += sample(x, y, channel);
        }
    }
    return sum / count;
}

@compute @workgroup_size(64)
fn resize(place: Place) {
    let first = (group_of(place) * 64u + place.me) * 4u;
    let len = p.wanted.x * p.wanted.y * p.channels;
    if first >= len {
        return;
    }
    var word = 0u;
    for (var at = first; at < min(first + 4u, len); at++) {
        let index = at / p.channels;
        let pixel = vec2(index % p.wanted.x, index / p.wanted.x);
        if p.area != 0u {
            word |= area(pixel, at % p.channels) << (at * 8u);
        } else {
            word |= bilinear(pixel, at % p.channels) << (at * 8u);
        }
    }
    resized[first / 4u] = word;
}
