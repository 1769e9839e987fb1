//! Writes `rig.x`, the one linker script that an image names: its board's memory, and defmt's if it prints.

use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let out = env::var("OUT_DIR")?;
    let target = env::var("TARGET")?;
    let ([flash, flash_size], [ram, ram_size]) = match target.split('-').next() {
        // The larger nRF51822.
        Some("thumbv6m") => ([0, 256 << 10], [0x2000_0000, 32 << 10]),
        // What the Cortex-M33's board and the Cortex-M55's have in common.
        Some("thumbv8m.main") => ([0x1000_0000, 512 << 10], [0x3000_0000, 32 << 10]),
        Some("riscv32imc") => ([0x8000_0000, 3 << 20], [0x8030_0000, 1 << 20]),
        _ => ([0u32, 3 << 20], [0x2000_0000u32, 4 << 20]),
    };
    let mut memory = format!(
        "MEMORY {{\nFLASH : ORIGIN = {flash}, LENGTH = {flash_size}\nRAM : ORIGIN = {ram}, LENGTH = {ram_size}\n}}\n"
    );
    // The script of `cortex-m-rt` includes the memory itself, and that of `riscv-rt` does not.
    let mut own = String::new();
    if target.starts_with("riscv") {
        own = std::mem::take(&mut memory);
        for (region, home) in [("TEXT RODATA", "FLASH"), ("DATA BSS HEAP STACK", "RAM")] {
            own.extend(
                region.split(' ').map(|region| format!("REGION_ALIAS(\"REGION_{region}\", {home});\n")),
            );
        }
    }
    let logs = if env::var_os("CARGO_FEATURE_FIGURES").is_some() { "INCLUDE defmt.x\n" } else { "" };
    fs::write(format!("{out}/memory.x"), memory)?;
    fs::write(format!("{out}/rig.x"), format!("{own}INCLUDE link.x\n{logs}"))?;
    println!("cargo::rustc-link-search={out}");
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
