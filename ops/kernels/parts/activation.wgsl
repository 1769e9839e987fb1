
// No exponent is ever positive, so nothing overflows, in floats or in fixed point.
fn sigmoid(x: vec4f) -> vec4f {
    let small = exp(-abs(x));
    return select(small, vec4(1.0), x >= vec4(0.0)) / (1.0 + small);
}

// `kind` is an `Activation`. Some drivers' tanh gives NaN far from 0, so arguments stop where the curves are flat.
fn activate(x: vec4f, kind: u32) -> vec4f {
    if kind == 1u {
        return max(x, vec4(0.0));
    } else if kind == 2u {
        let low = max(x, vec4(-12.0));
        let near = min(low, vec4(12.0));
        return low * sigmoid(near * (1.5957691 + 0.07135481 * near * near));
    } else if kind == 3u {
        return sigmoid(x);
    } else if kind == 4u {
        return tanh(clamp(x, vec4(-10.0), vec4(10.0)));
    }
    return x;
}
