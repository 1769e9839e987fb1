//! The table of emulated machines, and of the images that are built for them.

use anyhow::{Context, Result};

/// A Rust target, and the QEMU command that emulates it.
#[derive(Clone, Copy)]
pub(crate) struct Machine {
    pub(crate) target: &'static str,
    pub(crate) qemu: &'static [&'static str],
}

const M0: Machine = Machine { target: "thumbv6m-none-eabi", qemu: &["qemu-system-arm", "-M", "microbit"] };
/// With the RAM of the larger nRF51822, which the rig's images are linked for.
const LARGER_M0: Machine =
    Machine { qemu: &["qemu-system-arm", "-M", "microbit", "-global", "nrf51-soc.sram-size=32768"], ..M0 };
const M4: Machine = Machine { target: "thumbv7em-none-eabi", qemu: &["qemu-system-arm", "-M", "mps2-an386"] };
const M4F: Machine = Machine { target: "thumbv7em-none-eabihf", ..M4 };
const M33: Machine =
    Machine { target: "thumbv8m.main-none-eabihf", qemu: &["qemu-system-arm", "-M", "mps2-an505"] };
const M55: Machine = Machine { qemu: &["qemu-system-arm", "-M", "mps3-an547"], ..M33 };
/// As the nRF5340's network core is. An instruction of the DSP extension would fault.
const PLAIN_M33: Machine =
    Machine { qemu: &["qemu-system-arm", "-M", "mps2-an505", "-global", "iotkit.CPU0_DSP=false"], ..M33 };
const RISCV: Machine = Machine {
    target: "riscv32imc-unknown-none-elf",
    qemu: &["qemu-system-riscv32", "-M", "virt", "-bios", "none"],
};

/// One program, as it is built for one machine. It passes if it exits with 0.
#[derive(Clone, Copy)]
pub(crate) struct Image {
    pub(crate) name: &'static str,
    pub(crate) about: &'static str,
    pub(crate) machine: Machine,
    /// Its package's name and folder. Cargo runs there, so the folder's `.cargo/config.toml` applies.
    pub(crate) folder: &'static str,
    pub(crate) binary: &'static str,
    pub(crate) features: &'static str,
    /// The `opt-level`, unless the folder sets it.
    pub(crate) optimise: Option<&'static str>,
    /// It may link float routines.
    pub(crate) floats: bool,
    /// Its flash gets the packages of `update.rs`.
    pub(crate) updates: bool,
    /// Text that its log must contain.
    pub(crate) expect: &'static [&'static str],
    /// It is built from the public models, in the folder that `KERNLET_MODELS` names.
    pub(crate) public: bool,
    /// QEMU takes 2 to this power of nanoseconds for each instruction.
    pub(crate) slowness: u8,
    /// The int8 kernels that it must link. It may link no other.
    pub(crate) ops: &'static [&'static str],
}

impl Image {
    /// Whether this machine has what it is built from.
    pub(crate) fn is_available(&self) -> bool {
        !self.public || std::env::var_os("KERNLET_MODELS").is_some_and(|folder| !folder.is_empty())
    }
}

/// A board's own firmware.
const fn board(name: &'static str, machine: Machine, about: &'static str) -> Image {
    Image {
        name,
        about,
        machine,
        folder: name,
        binary: name,
        features: "",
        optimise: None,
        floats: false,
        updates: false,
        expect: &["gain: [-63179, 0, 30285, 65535]", "self-test: 0 of 5"],
        public: false,
        slowness: 0,
        ops: &[],
    }
}

/// A binary of the `budgets` package for the Cortex-M0, optimised for size. It has no log and cannot panic.
const fn small(name: &'static str, about: &'static str) -> Image {
    Image { folder: "budgets", optimise: Some("z"), expect: &[], ..board(name, LARGER_M0, about) }
}

/// A binary of the `budgets` package for the Cortex-M4, optimised for speed, that reports figures.
const fn fast(name: &'static str, about: &'static str) -> Image {
    Image { machine: M4, features: "report", optimise: Some("3"), ..small(name, about) }
}

const MPS2: Image = Image {
    updates: true,
    expect: &[
        "gain: [-0.9640",
        "update at 0x0: Ok(()), gain: [-2.0, 0.0, 0.03125, 54.0]",
        "update at 0x10000: Err(Device(Package(Checksum))), gain: [-2.0, 0.0, 0.03125, 54.0]",
        "update at 0x20000: Err(Device(Package(NotAPackage))), gain: [-2.0, 0.0, 0.03125, 54.0]",
        "self-test: 0 of 5",
    ],
    ..board("mps2-an386", M4, "updates from flash and the self-test on a Cortex-M4, in fixed point")
};

const fn example(name: &'static str, about: &'static str, expect: &'static [&'static str]) -> Image {
    Image { folder: "examples", expect, ..board(name, M0, about) }
}

/// A binary of the `models` package for the Cortex-M4. Its loops are assembly, so the rest is optimised for size.
const fn model(name: &'static str, ops: &'static [&'static str], about: &'static str) -> Image {
    Image { folder: "models", optimise: Some("z"), ops, ..fast(name, about) }
}

const KEYWORD_OPS: &[&str] = &["average_pool", "conv", "depthwise", "softmax"];
const PUBLIC_OPS: &[&str] = &["add", "average_pool", "conv", "depthwise", "softmax"];
pub(crate) const ALL_OPS: &[&str] = &[
    "add",
    "average_pool",
    "conv",
    "depthwise",
    "dequantise",
    "max_pool",
    "mean",
    "pad",
    "quantise",
    "requantise",
    "softmax",
];

const OWN_MODELS: Image = Image {
    expect: &["299 models, and 0 runs were wrong"],
    ..model("own-models", ALL_OPS, "every int8 op on a Cortex-M4, against TFLite Micro and the WGSL")
};

const SOME_RIGHT: &str = "131 models, and 0 runs were wrong";

/// Those that fit a smaller flash.
const fn some_own_models(name: &'static str, machine: Machine, about: &'static str) -> Image {
    Image { name, machine, about, expect: &[SOME_RIGHT], ..OWN_MODELS }
}

const KEYWORDS: Image = Image {
    public: true,
    features: "figures",
    ..model("keywords-size", KEYWORD_OPS, "the flash and instructions of that model")
};

const fn keywords_on(name: &'static str, machine: Machine) -> Image {
    Image { name, machine, features: "report", about: "its instructions on another processor", ..KEYWORDS }
}

/// At 62.5 million instructions a second.
const WAKE_WORD: Image = Image {
    binary: "chip",
    slowness: 4,
    ops: &["conv", "depthwise", "requantise"],
    expect: &["samples lost: 0"],
    ..board(
        crate::wake_word::NAME,
        M0,
        "from a timer's samples to a decision on a pin, and the same on this machine",
    )
};

const GRAPHS: Image = Image {
    folder: "graphs",
    ..model("graphs", &["conv", "depthwise"], "a streaming wake word, and a float model in fixed point")
};

pub(crate) const IMAGES: &[Image] = &[
    board("microbit", M0, "the self-test on a Cortex-M0, in fixed point"),
    MPS2,
    Image { name: "mps2-an386-float", features: "float", floats: true, about: "the same in floats", ..MPS2 },
    board("riscv-virt", RISCV, "the self-test on 32-bit RISC-V, in fixed point"),
    example(
        "filter",
        "a tone detector: a timer, a double buffer, a filter and an LED",
        &["LED on at block 22", "LED off at block 44", "samples lost: 0"],
    ),
    example("embassy", "a fence that is awaited under embassy", &["168 primes below 1000"]),
    Image { features: "report", ..small("interrupts", "calls from an interrupt handler, at any moment") },
    Image { features: "figures", ..small("cancels", "a cancel or a free from a handler, at any moment") },
    small("interpreter", "the least firmware with the fixed-point interpreter"),
    Image {
        floats: true,
        ..small("no-panic", "every call in both arithmetics, linked so that a panic cannot be")
    },
    Image { features: "report", ..small("stack", "the deepest stack of the self-test") },
    fast("matmul", "the instructions of an interpreted matrix product"),
    small("native", "the least firmware with a native kernel, and no interpreter"),
    small("direct", "the same with no device"),
    Image { machine: M4F, ..fast("signal", "the signal front end on a Cortex-M4F, in floats") },
    Image {
        name: "signal-m0",
        machine: LARGER_M0,
        ..fast("signal", "the same on a Cortex-M0, in fixed point")
    },
    fast("native-matmul", "the instructions of native matrix and dot products"),
    fast("native-tiled", "the instructions of a native matrix product with barriers"),
    OWN_MODELS,
    Image { name: "own-models-riscv", about: "the same on RV32IMC", machine: RISCV, ..OWN_MODELS },
    some_own_models("own-models-m0", LARGER_M0, "some of those on a Cortex-M0"),
    some_own_models("own-models-m33", M33, "those on a Cortex-M33"),
    Image {
        expect: &["DSP extension: false", SOME_RIGHT],
        ..some_own_models("own-models-m33-plain", PLAIN_M33, "the same image on one with no DSP extension")
    },
    some_own_models("own-models-m55", M55, "the same image on a Cortex-M55, with Helium"),
    Image {
        features: "sections",
        slowness: 6,
        ..model("sections", ALL_OPS, "the longest critical section of any op")
    },
    Image {
        name: "own-models-no-log",
        about: "all of them on a Cortex-M4, linked so that a panic cannot be",
        features: "",
        expect: &[],
        ..OWN_MODELS
    },
    GRAPHS,
    Image {
        name: "graphs-float",
        about: "that float model in f32, linked so that a panic cannot be",
        features: "float",
        floats: true,
        ops: &[],
        ..GRAPHS
    },
    Image {
        public: true,
        ops: KEYWORD_OPS,
        // What TFLite Micro gives for its ramp.
        expect: &["scores: [-124, -11, -127, -127, -126, -128, -113, -125, -52, -128, -128, -91]"],
        ..board("keywords", M4, "keyword spotting from a .tflite file, to copy")
    },
    KEYWORDS,
    Image {
        name: "keywords-direct",
        binary: "keywords-direct",
        features: "",
        about: "the same with no device",
        ..KEYWORDS
    },
    keywords_on("keywords-m0", LARGER_M0),
    keywords_on("keywords-m33", M33),
    keywords_on("keywords-m55", M55),
    keywords_on("keywords-riscv", RISCV),
    Image { public: true, ..model("public-models", PUBLIC_OPS, "five public models against TFLite Micro") },
    WAKE_WORD,
    Image {
        name: "wake-word-overrun",
        about: "the same on a chip that is too slow, which must say so",
        slowness: 6,
        expect: &["overrun: "],
        ..WAKE_WORD
    },
];

/// The images that this machine can build. It says which others are skipped.
pub(crate) fn available() -> Vec<&'static Image> {
    let (images, skipped): (Vec<&Image>, Vec<&Image>) = IMAGES.iter().partition(|image| image.is_available());
    for Image { name, .. } in skipped {
        eprintln!("SKIPPED: the image `{name}`, since KERNLET_MODELS is not set");
    }
    images
}

pub(crate) fn named(name: &str) -> Result<&'static Image> {
    IMAGES.iter().find(|image| image.name == name).with_context(|| format!("there is no image `{name}`"))
}
