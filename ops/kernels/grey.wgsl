// The luma of a camera frame. An invocation makes one word: four pixels.
struct Params { words: u32, pixel_bytes: u32 }

@group(0) @binding(0) var<storage> frame: array<u32>;
@group(0) @binding(1) var<storage, read_write> grey: array<u32>;
var<immediate> p: Params;

// BT.601's weights in 256ths, for red in the lowest byte.
fn luma(rgb: u32) -> u32 {
    return (77u * (rgb & 255u) + 150u * ((rgb >> 8u) & 255u) + 29u * ((rgb >> 16u) & 255u) + 128u) >> 8u;
}

fn even_bytes(word: u32) -> u32 {
    return (word & 255u) | ((word >> 8u) & 0xff00u);
}

@compute @workgroup_size(64)
fn to_grey(place: Place) {
    let word = group_of(place) * 64u + place.me;
    if word >= p.words {
        return;
    }
    let at = word * p.pixel_bytes;
    let a = frame[at];
    if p.pixel_bytes == 1u {
        grey[word] = a;
    } else if p.pixel_bytes == 2u {
        grey[word] = even_bytes(a) | (even_bytes(frame[at + 1u]) << 16u);
    } else {
        let b = frame[at + 1u];
        let c = frame[at + 2u];
        grey[word] = luma(a) | (luma((a >> 24u) | (b << 8u)) << 8u)
            | (luma((b >> 16u) | (c << 16u)) << 16u) | (luma(c >> 8u) << 24u);
    }
}
