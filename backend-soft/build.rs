//! Tells the crate what every processor of an Arm target has, which no stable `cfg` says.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(arm_baseline, arm_dsp, arm_fpu)");
    let target = std::env::var("TARGET").unwrap_or_default();
    if target.starts_with("thumbv6m") || target.starts_with("thumbv8m.base") {
        println!("cargo::rustc-cfg=arm_baseline");
    }
    if target.starts_with("thumbv7em") {
        println!("cargo::rustc-cfg=arm_dsp");
    }
    if target.starts_with("thumb") && target.ends_with("-none-eabihf") {
        println!("cargo::rustc-cfg=arm_fpu");
    }
}
