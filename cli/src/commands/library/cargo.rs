//! The package that a library is built from, in a temporary folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

pub(super) struct Package(TempDir);

impl Package {
    pub(super) fn new(name: &str, source: &Path) -> Result<Self> {
        let lock = fs::read(source.join("Cargo.lock")).ok().filter(|_| source.join("backend-soft").is_dir());
        let lock = lock.with_context(|| {
            format!("{} is no checkout of Kernlet: give one with `--source`", source.display())
        })?;
        let source = std::path::absolute(source)?;
        // A JSON string is a TOML string.
        let [core, ops, soft] =
            ["core", "ops", "backend-soft"].map(|part| Value::from(source.join(part).to_string_lossy()));
        let manifest = format!(
            r#"[package]
name = "library_{name}"
edition = "2024"

[lib]
path = "lib.rs"
crate-type = ["staticlib"]

[dependencies]
kernlet-core.path = {core}
kernlet-ops.path = {ops}
kernlet-soft.path = {soft}

[profile.release]
opt-level = "z"
codegen-units = 1
lto = true

[workspace]
"#
        );
        let package = Self(tempfile::tempdir()?);
        fs::write(package.0.path().join("Cargo.toml"), manifest)?;
        fs::write(package.0.path().join("Cargo.lock"), lock)?;
        fs::create_dir(package.generated())?;
        Ok(package)
    }

    /// Where the code finds what a build script would have made.
    pub(super) fn generated(&self) -> PathBuf {
        self.0.path().join("kernlet")
    }

    /// The bytes of the static library. Cargo keeps what it can reuse only if `CARGO_TARGET_DIR` is set.
    pub(super) fn build(&self, rust: &str, target: &str) -> Result<Vec<u8>> {
        let folder = self.0.path();
        fs::write(folder.join("lib.rs"), rust)?;
        let mut cargo = Command::new("cargo");
        cargo.args(["build", "--release", "--message-format=json-render-diagnostics", "--target", target]);
        cargo
            .arg("--manifest-path")
            .arg(folder.join("Cargo.toml"))
            .env("OUT_DIR", folder)
            .stderr(Stdio::inherit());
        let output =
            cargo.output().context("cannot start `cargo`, which builds the library: is Rust installed?")?;
        ensure!(
            output.status.success(),
            "Cargo could not build the library; it needs `rustup target add {target}`"
        );
        let mut messages =
            serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().flatten();
        let library =
            messages.find(|message| message["target"]["kind"][0] == "staticlib").unwrap_or_default();
        Ok(fs::read(library["filenames"][0].as_str().context("Cargo did not name the library")?)?)
    }
}
