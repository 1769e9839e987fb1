
// Four elements of `x` at a time. Loading several before using any keeps the memory busy.
const STEPS = vec4(0u, 1u, 2u, 3u);

fn load4(at: vec4u) -> vec4f {
    return vec4(x[at.x], x[at.y], x[at.z], x[at.w]);
}
