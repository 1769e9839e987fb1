//! Damaged SPIR-V is an error, never a panic.

use kernlet_compiler::{Options, Source, compile};

use crate::{assert_refused, corpus, for_vulkan, tools};

#[test]
fn every_truncation_is_an_error() {
    let Some(module) = tools::assemble(corpus::ASSEMBLY, "vulkan1.3") else { return };
    for len in 0..module.len() {
        assert_refused(Source::spirv(&module[..len]), &for_vulkan(), &[]);
    }
}

#[test]
fn each_kind_of_fault_is_named() {
    for (sound, faulty, cause) in [
        ("OpLoad %u32 %first", "OpLoad %u32 %missing", "OpLoad cannot use"),
        ("OpLoad %u32 %first", "OpLoad %u32 %by_wide", "OpLoad cannot use"),
        ("OpLoad %u32 %first", "OpLoad %pair %first", "OpLoad"),
        ("OpUConvert %u64 %x", "OpUConvert %u64 %u32", "OpUConvert cannot use"),
        ("%data %zero", "%data %one", "OpAccessChain"),
        ("OpTypeVector %u32 2", "OpTypeVector %u32 7", "OpTypeVector"),
        ("OpDecorate %words ArrayStride 4", "", "no valid layout"),
        ("ArrayStride 4", "ArrayStride 2", "no valid layout"),
        ("ArrayStride 4", "ArrayStride 6", "misaligned"),
        ("OpDecorate %block Block", "", "not decorated as a block"),
        ("OpDecorate %data Binding 0", "", "no binding number"),
        ("OpExecutionModeId %main LocalSizeId %size %one %one", "", "workgroup size is missing"),
        ("%part %part 3 0", "%part %part 4 0", "OpSpecConstantOp"),
        ("OpReturn\n", "%again = OpFunctionCall %void %main\nOpReturn\n", "recursion"),
        ("OpReturn\n", "OpBranch %start\n", "out of place"),
        ("OpCopyObject %words_pointer %array", "OpUndef %words_pointer", "variable pointers"),
    ] {
        assert!(corpus::ASSEMBLY.contains(sound));
        let Some(module) = tools::assemble(&corpus::ASSEMBLY.replace(sound, faulty), "vulkan1.3") else {
            return;
        };
        assert_refused(Source::spirv(module), &for_vulkan(), &[cause]);
    }
}

/// `KERNLET_MUTANTS` sets how many are tried for each module.
#[test]
fn mutants_never_make_the_compiler_fail() {
    let count = std::env::var("KERNLET_MUTANTS").map_or(300, |count| count.parse().unwrap());
    let glsl = tools::glsl(corpus::GLSL, &["--target-env", "vulkan1.3", "-g0"]);
    let optimised = glsl.as_deref().and_then(tools::optimise);
    let mut random = fastrand::Rng::with_seed(2);
    for module in [tools::assemble(corpus::ASSEMBLY, "vulkan1.3"), glsl, optimised].into_iter().flatten() {
        let words: Vec<u32> = module.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        let mut accepted = 0;
        for _ in 0..count {
            let mut mutant = words.clone();
            for _ in 0..random.usize(1..3) {
                let at = random.usize(1..words.len());
                mutant[at] = match random.u8(..5) {
                    0 => mutant[at] ^ 1 << random.u32(..32),
                    1 => words[random.usize(..words.len())],
                    // Another opcode of the same length, or else another id.
                    _ if mutant[at] >> 16 != 0 => mutant[at] & !0xffff | random.u32(..410),
                    2 => mutant[at].wrapping_add_signed(random.i32(-3..4)),
                    _ => random.u32(..words[3]),
                };
            }
            let bytes: Vec<u8> = mutant.iter().flat_map(|word| word.to_le_bytes()).collect();
            match compile(Source::spirv(bytes), &Options::new()) {
                Ok(_) => accepted += 1,
                Err(error) => assert!(!error.message().starts_with("the compiler failed"), "{error}"),
            }
        }
        assert!((1..count / 2).contains(&accepted), "{accepted} of {count} were accepted");
    }
}
