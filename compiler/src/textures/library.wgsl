// All that a kernel can do with one texture, as accesses to a buffer of words. The compiler links a copy for each texture.

// What the compiler defines: the type of a channel as the kernel sees it, and whether that is `f32`.
alias T = f32;
const IS_FLOAT = true;
// The format, or 0 if the kernel takes any.
const FORMAT = 0u;
// The axes that a sampler filters along, and whether one of layers follows them.
const AXES = 2u;
const LAYERED = false;
// This texture's place among the kernel's, and how many those are.
const PLACE = 0u;
const COUNT = 1u;

@group(0) @binding(0) var<storage, read_write> words: array<u32>;
// The same buffer, for texels that share a word.
@group(0) @binding(1) var<storage, read_write> shared_words: array<atomic<u32>>;
// For each texture: its width, height and depth, then its format and above that its own sampler.
@group(0) @binding(2) var<uniform> textures: array<vec4u, COUNT>;
// A sampler: a bit for the linear filter, then two for the address mode of each axis.
@group(0) @binding(3) var<uniform> settings: u32;

// What the channels of a format mean.
const SNORM = 2u;
const SINT = 4u;
const FLOAT = 5u;
const SRGB = 6u;
const REPEAT = 1u;
const MIRROR = 2u;

fn given_sampler() -> u32 { return settings; }
fn own_sampler() -> u32 { return textures[PLACE].w >> 8u; }

fn size() -> vec3u {
    let stored = textures[PLACE].xyz;
    return vec3u(stored.x, select(1u, stored.y, AXES > 1u), select(1u, stored.z, AXES > 2u || LAYERED));
}

// The parts of a format. Channels and bytes are given as powers of two.
struct Format { channels: u32, bytes: u32, meaning: u32, is_bgra: bool }

fn format_of_texture() -> Format {
    let code = select(FORMAT, textures[PLACE].w, FORMAT == 0u);
    return Format(code & 3u, (code >> 2u) & 3u, (code >> 4u) & 7u, (code & 128u) != 0u);
}

fn position(at: vec3u) -> u32 {
    let extent = size();
    return (at.z * extent.y + at.y) * extent.x + at.x;
}

// The bits of a texel, from the lowest of the first word on.
fn fetch(texel: u32, format: Format) -> vec4u {
    let bytes = format.channels + format.bytes;
    if bytes == 2u {
        return vec4u(words[texel], 0u, 0u, 0u);
    } else if bytes == 4u {
        let first = 4u * texel;
        return vec4u(words[first], words[first + 1u], words[first + 2u], words[first + 3u]);
    } else if bytes == 3u {
        return vec4u(words[2u * texel], words[2u * texel + 1u], 0u, 0u);
    }
    let byte = texel << bytes;
    return vec4u((words[byte / 4u] >> (byte % 4u * 8u)) & ((256u << (8u * bytes)) - 1u), 0u, 0u, 0u);
}

fn put(texel: u32, format: Format, bits: vec4u) {
    let bytes = format.channels + format.bytes;
    if bytes == 2u {
        words[texel] = bits.x;
    } else if bytes == 4u {
        let first = 4u * texel;
        words[first] = bits.x;
        words[first + 1u] = bits.y;
        words[first + 2u] = bits.z;
        words[first + 3u] = bits.w;
    } else if bytes == 3u {
        words[2u * texel] = bits.x;
        words[2u * texel + 1u] = bits.y;
    } else {
        // Other invocations may be writing the rest of the word.
        let byte = texel << bytes;
        let shift = byte % 4u * 8u;
        let own = ((256u << (8u * bytes)) - 1u) << shift;
        atomicAnd(&shared_words[byte / 4u], ~own);
        atomicOr(&shared_words[byte / 4u], (bits.x << shift) & own);
    }
}

fn decode_floats(bits: vec4u, format: Format) -> vec4f {
    if format.bytes == 2u {
        return bitcast<vec4f>(bits);
    } else if format.bytes == 1u {
        if format.meaning == FLOAT {
            return vec4f(unpack2x16float(bits.x), unpack2x16float(bits.y));
        } else if format.meaning == SNORM {
            return vec4f(unpack2x16snorm(bits.x), unpack2x16snorm(bits.y));
        }
        return vec4f(unpack2x16unorm(bits.x), unpack2x16unorm(bits.y));
    } else if format.meaning == SNORM {
        return unpack4x8snorm(bits.x);
    }
    var texel = unpack4x8unorm(bits.x);
    if format.meaning == SRGB {
        let curve = pow((texel.rgb + 0.055) / 1.055, vec3f(2.4));
        texel = vec4f(select(curve, texel.rgb / 12.92, texel.rgb <= vec3f(0.04045)), texel.a);
    }
    return select(texel, texel.bgra, format.is_bgra);
}

fn encode_floats(texel: vec4f, format: Format) -> vec4u {
    if format.bytes == 2u {
        return bitcast<vec4u>(texel);
    } else if format.bytes == 1u {
        if format.meaning == FLOAT {
            return vec4u(pack2x16float(texel.xy), pack2x16float(texel.zw), 0u, 0u);
        } else if format.meaning == SNORM {
            return vec4u(pack2x16snorm(texel.xy), pack2x16snorm(texel.zw), 0u, 0u);
        }
        return vec4u(pack2x16unorm(texel.xy), pack2x16unorm(texel.zw), 0u, 0u);
    } else if format.meaning == SNORM {
        return vec4u(pack4x8snorm(texel), 0u, 0u, 0u);
    }
    var stored = select(texel, texel.bgra, format.is_bgra);
    if format.meaning == SRGB {
        let curve = 1.055 * pow(max(stored.rgb, vec3f(0.0031308)), vec3f(1.0 / 2.4)) - 0.055;
        stored = vec4f(select(curve, stored.rgb * 12.92, stored.rgb <= vec3f(0.0031308)), stored.a);
    }
    return vec4u(pack4x8unorm(stored), 0u, 0u, 0u);
}

// Each channel goes to the top of a word, and comes down with or without its sign.
fn decode_integers(bits: vec4u, format: Format) -> vec4u {
    var top = bits;
    if format.bytes == 0u {
        top = bits.xxxx << vec4u(24u, 16u, 8u, 0u);
    } else if format.bytes == 1u {
        top = bits.xxyy << vec4u(16u, 0u, 16u, 0u);
    }
    let spare = vec4u(32u - (8u << format.bytes));
    return select(top >> spare, vec4u(vec4i(top) >> spare), format.meaning == SINT);
}

fn encode_integers(texel: vec4u, format: Format) -> vec4u {
    if format.bytes == 2u {
        return texel;
    }
    let ones = (1u << (8u << format.bytes)) - 1u;
    let most = vec4i(i32(ones / 2u));
    let fields = select(min(texel, vec4u(ones)), vec4u(clamp(vec4i(texel), ~most, most)) & vec4u(ones), format.meaning == SINT);
    if format.bytes == 1u {
        return vec4u(fields.xz | (fields.yw << vec2u(16u)), 0u, 0u);
    }
    return vec4u(fields.x | (fields.y << 8u) | (fields.z << 16u) | (fields.w << 24u), 0u, 0u, 0u);
}

// A channel that the format lacks is 0, or 1 if it is alpha.
fn decode(bits: vec4u, format: Format) -> vec4<T> {
    var texel: vec4<T>;
    if IS_FLOAT {
        texel = vec4<T>(decode_floats(bits, format));
    } else {
        texel = vec4<T>(decode_integers(bits, format));
    }
    return vec4<T>(texel.rgb, select(T(1), texel.a, format.channels == 2u));
}

// The checker reports each of these comparisons that fails.
fn may_load(at: vec3u) -> bool { return all(at < size()); }

// A texel outside the texture has no bits set.
fn load(start: vec3u, offset: vec3u) -> vec4<T> {
    let at = start + offset;
    let format = format_of_texture();
    let is_inside = may_load(at);
    return decode(select(vec4u(), fetch(position(at), format), is_inside), format);
}

fn store(at: vec3u, texel: vec4<T>) {
    let format = format_of_texture();
    if all(at < size()) {
        var bits: vec4u;
        if IS_FLOAT {
            bits = encode_floats(vec4f(texel), format);
        } else {
            bits = encode_integers(vec4u(texel), format);
        }
        put(position(at), format, bits);
    }
}

fn wrap(at: i32, extent: i32, mode: u32) -> u32 {
    if mode == REPEAT || mode == MIRROR {
        let period = extent * i32(mode);
        let rest = at % period;
        let within = select(rest, rest + period, rest < 0);
        return u32(select(within, period - 1 - within, within >= extent));
    }
    return u32(clamp(at, 0, extent - 1));
}

// The texels before and after a point along each axis, and the share of those after it.
struct Footprint { before: vec3u, after: vec3u, share: vec3f }

fn footprint(sampler_bits: u32, point: vec3f, offset: vec3i, is_linear: bool) -> Footprint {
    let extent = vec3i(size());
    var found: Footprint;
    for (var axis = 0u; axis < AXES; axis++) {
        let exact = point[axis] * f32(extent[axis]) - select(0.0, 0.5, is_linear);
        let first = i32(floor(exact)) + offset[axis];
        let mode = (sampler_bits >> (1u + 2u * axis)) & 3u;
        found.before[axis] = wrap(first, extent[axis], mode);
        found.after[axis] = wrap(first + 1, extent[axis], mode);
        found.share[axis] = select(0.0, exact - floor(exact), is_linear);
    }
    if LAYERED {
        found.before.z = u32(clamp(i32(round(point.z)), 0, extent.z - 1));
    }
    return found;
}

// Integers are never mixed.
fn sample(sampler_bits: u32, point: vec3f, offset: vec3i) -> vec4<T> {
    let is_linear = IS_FLOAT && (sampler_bits & 1u) != 0u;
    let around = footprint(sampler_bits, point, offset, is_linear);
    let format = format_of_texture();
    var sum: vec4<T>;
    for (var corner = 0u; corner < select(1u, 1u << AXES, is_linear); corner++) {
        let is_after = (vec3u(corner) & vec3u(1u, 2u, 4u)) != vec3u();
        let shares = select(1.0 - around.share, around.share, is_after);
        let texel = decode(fetch(position(select(around.before, around.after, is_after)), format), format);
        sum += texel * T(shares.x * shares.y * shares.z);
    }
    return sum;
}

fn gather(sampler_bits: u32, point: vec3f, offset: vec3i, channel: u32) -> vec4<T> {
    let around = footprint(sampler_bits, point, offset, true);
    let format = format_of_texture();
    var four: vec4<T>;
    // Anticlockwise, from the lower left.
    for (var corner = 0u; corner < 4u; corner++) {
        let is_after = vec3(corner == 1u || corner == 2u, corner < 2u, false);
        let texel = decode(fetch(position(select(around.before, around.after, is_after)), format), format);
        four = vec4<T>(four.yzw, texel[channel]);
    }
    return four;
}

// Only what an entry point reaches is translated.
@compute @workgroup_size(1)
fn everything() {
    let sampled = sample(given_sampler(), vec3f(), vec3i()) + gather(own_sampler(), vec3f(), vec3i(), 0u);
    store(size(), load(vec3u(), vec3u()) + sampled);
}
