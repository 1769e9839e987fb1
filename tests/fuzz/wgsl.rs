//! WGSL that compiles is trusted, so whatever is done to its text, its forms must be valid.

use kernlet::compiler::Source;

use crate::driver::{fuzz, pick};
use crate::spirv::{assert_valid, compile_somehow};
use crate::{corpus, generator};

const WORDS: &str = "0 1 3 65536 4294967295u -1 1e38 0.5 u32 i32 f32 bool vec2u vec3f mat2x2f @align(16) @align(64) \
    @size(48) return; break; continue; {} & * workgroupBarrier(); größe true private workgroup uniform read /*\u{202e}*/";

#[test]
fn damaged_wgsl_is_refused_or_gives_valid_forms() {
    let texts = [corpus::WGSL.into(), corpus::WGSL.into(), generator::generate(1).source];
    let words: Vec<_> = WORDS.split(' ').collect();
    fuzz("wgsl", 60, |rng| {
        let text: &str = &texts[rng.usize(..texts.len())];
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let runs = text.as_bytes().chunk_by(|a, b| is_word(a) && is_word(b) || *a == b' ' && *b == b' ');
        let mut tokens: Vec<_> = runs.map(|run| str::from_utf8(run).unwrap()).collect();
        let at = rng.usize(..tokens.len());
        let kind = |token: &str| token.chars().next().map(|c| (c.is_alphabetic(), c.is_numeric(), c == ' '));
        let nearby = tokens[at.saturating_sub(60)..].iter().take(120).copied();
        let alike: Vec<_> =
            nearby.chain(words.iter().copied()).filter(|&other| kind(other) == kind(tokens[at])).collect();
        match rng.u8(..8) {
            0 => _ = tokens.remove(at),
            1 => tokens.insert(at, pick(rng, &words)),
            _ => tokens[at] = pick(rng, &alike),
        }
        let compiled = compile_somehow(rng, Source::wgsl(tokens.concat()));
        compiled.iter().filter(|_| rng.u8(..8) == 0).for_each(assert_valid);
        compiled.is_some()
    });
}
