
fn filter_len() -> u32 {
    return p.rows * p.columns;
}

fn start_of(number: u32) -> u32 {
    return p.weights_at + number * (12u + filter_len());
}

// The channel's bias, multiplier or shift.
fn head_word(n: u32) -> i32 {
    return weights[quad_start + 4u * n + out_channel % 4u];
}

fn term(k: u32) -> Sum {
    return under(k, out_channel / (p.out_channels / p.channels)) * byte_of(u32(weights[quad_start + 12u + k]), out_channel);
}
