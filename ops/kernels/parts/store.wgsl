
fn store4(at: vec4u, wanted: vec4<bool>, value: vec4f) {
    if wanted.x { y[at.x] = value.x; }
    if wanted.y { y[at.y] = value.y; }
    if wanted.z { y[at.z] = value.z; }
    if wanted.w { y[at.w] = value.w; }
}
