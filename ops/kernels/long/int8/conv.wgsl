
fn filter_len() -> u32 {
    return p.rows * p.columns * p.channels;
}

fn start_of(number: u32) -> u32 {
    return p.weights_at / 4u + number * (3u + (filter_len() + 3u) / 4u);
}

// The channel's bias, multiplier or shift.
fn head_word(n: u32) -> i32 {
    return weights[quad_start + n][out_channel % 4u];
}

fn term(k: u32) -> Sum {
    return under(k / p.channels, k % p.channels) * byte_of(u32(weights[quad_start + 3u + k / 4u][out_channel % 4u]), k);
}
