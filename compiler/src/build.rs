//! Compiles kernels in a build script, so that the program carries packages and no compiler.
//!
//! ```no_run
//! // build.rs
//! use kernlet_compiler::build::Kernels;
//! use kernlet_compiler::{Error, Options};
//!
//! fn main() -> Result<(), Error> {
//!     Kernels::new()
//!         .file("kernels/gelu.wgsl")
//!         .variant("blur_5", "kernels/blur.wgsl", Options::new().set("radius", 5))
//!         .compile()
//! }
//! ```
//!
//! The program then gets `gelu()` and `blur_5()` from [`include_kernels!`](kernlet_core::include_kernels).
//! Beside each function is a module of its name, whose `Bindings` are the kernel's arguments as a typed struct.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::{Compiled, Native, Options, Source, compile};

struct Kernel {
    name: String,
    path: PathBuf,
    /// `None` takes the options of the whole set.
    options: Option<Options>,
}

/// The kernels of one package. Paths are relative to its `Cargo.toml`.
///
/// Unless the options name their forms, a target with no operating system gets only the bytecode ones, and
/// none at all for a [native](Self::native) kernel.
#[derive(Default)]
#[must_use = "nothing is compiled until `compile` is called"]
pub struct Kernels {
    kernels: Vec<Kernel>,
    options: Options,
    native: Option<Native>,
}

impl Kernels {
    /// No kernels yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the options of every kernel that is added with [`file`](Self::file).
    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Compiles every kernel to Rust as well, which the software backend then runs in place of bytecode.
    ///
    /// The program needs `kernlet` or `kernlet-soft` among its dependencies. [`Options::native`] does the same
    /// for one kernel.
    pub fn native(self, arithmetic: Native) -> Self {
        Self { native: Some(arithmetic), ..self }
    }

    /// Adds a `.wgsl` or `.spv` file, named after it: `Edge-Detect.wgsl` becomes `edge_detect`.
    pub fn file(mut self, path: impl AsRef<Path>) -> Self {
        let stem = path.as_ref().file_stem().unwrap_or_default().to_string_lossy();
        let name = stem.to_ascii_lowercase().replace(['-', '.', ' '], "_");
        self.kernels.push(Kernel { name, path: path.as_ref().into(), options: None });
        self
    }

    /// Adds a file under a name and options of its own. One file may give many variants.
    pub fn variant(mut self, name: impl Into<String>, path: impl AsRef<Path>, options: Options) -> Self {
        self.kernels.push(Kernel { name: name.into(), path: path.as_ref().into(), options: Some(options) });
        self
    }

    /// Compiles them all into `OUT_DIR`, and tells Cargo their warnings and when to do it again.
    pub fn compile(self) -> Result<()> {
        let out = std::env::var_os("OUT_DIR")
            .ok_or_else(|| Error::new("OUT_DIR is not set: call this from build.rs"))?;
        let without_gpu = std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "none");
        self.compile_into(&Path::new(&out).join("kernlet"), without_gpu, &mut std::io::stdout())
    }

    fn compile_into(&self, folder: &Path, without_gpu: bool, cargo: &mut impl Write) -> Result<()> {
        let failed =
            |error: std::io::Error| Error::new(format!("cannot write to {}: {error}", folder.display()));
        std::fs::create_dir_all(folder).map_err(failed)?;
        let mut code = String::new();
        for (n, kernel) in self.kernels.iter().enumerate() {
            let name = &kernel.name;
            if !is_function_name(name) {
                return Err(Error::new(format!(
                    "`{name}` cannot name a Rust function; give another with `variant`"
                )));
            }
            // Some file systems ignore case.
            if self.kernels[..n].iter().any(|other| other.name.eq_ignore_ascii_case(name)) {
                return Err(Error::new(format!(
                    "two kernels are named `{name}`; give another name with `variant`"
                )));
            }
            writeln!(cargo, "cargo::rerun-if-changed={}", kernel.path.display()).map_err(failed)?;
            let options = kernel.options.as_ref().unwrap_or(&self.options).clone();
            let native = options.native.or(self.native);
            let options = Options { without_gpu, native, typed_bindings: true, ..options };
            let compiled = compile(Source::read(&kernel.path)?, &options).map_err(|error| {
                error.note(format!("while compiling `{name}` from {}", kernel.path.display()))
            })?;
            for warning in compiled.warnings() {
                warning
                    .to_string()
                    .lines()
                    .try_for_each(|line| writeln!(cargo, "cargo::warning={line}"))
                    .map_err(failed)?;
            }
            std::fs::write(folder.join(format!("{name}.knl")), compiled.bytes()).map_err(failed)?;
            std::fs::write(folder.join(format!("{name}.kernel.rs")), &compiled.rust).map_err(failed)?;
            code += &items(name, &compiled, native.is_some());
        }
        std::fs::write(folder.join("kernels.rs"), code).map_err(failed)
    }
}

fn is_function_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c == '_' || c.is_ascii_alphanumeric())
        // Other keywords are fine as raw identifiers.
        && !["_", "crate", "self", "Self", "super"].contains(&name)
}

/// The function that yields one kernel's package, and the module of its printed Rust.
fn items(name: &str, compiled: &Compiled, native: bool) -> String {
    let (note, mut body) = if compiled.package().is_trusted() {
        ("", format!("kernlet_core::__compiled_from_wgsl!(\"{name}.knl\")"))
    } else {
        let bytes = format!("include_bytes!(concat!(env!(\"OUT_DIR\"), \"/kernlet/{name}.knl\"))");
        (
            " It is from SPIR-V, so a GPU takes it only after `assume_trusted`.",
            format!("kernlet_core::Package::from_static({bytes})"),
        )
    };
    if native {
        body += &format!(".map(|package| package.with_native(&self::r#{name}::NATIVE))");
    }
    format!(
        "/// The package of the kernel `{name}`.{note}\n\
         #[allow(dead_code, unreachable_pub, reason = \"generated\")]\n\
         pub fn r#{name}() -> ::core::result::Result<kernlet_core::Package<'static>, kernlet_core::package::PackageError> {{\n    \
             {body}\n\
         }}\n\
         /// What the compiler generated for the kernel `{name}`.\n\
         #[allow(warnings, unused, clippy::all, clippy::pedantic, clippy::restriction, reason = \"generated\")]\n\
         pub mod r#{name} {{\n    \
             use super::*;\n    \
             include!(concat!(env!(\"OUT_DIR\"), \"/kernlet/{name}.kernel.rs\"));\n\
         }}\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    /// Builds one file, and returns what Cargo is told.
    fn build(file: &str, bytes: &[u8], add: impl Fn(&Path) -> Kernels) -> Result<String> {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut cargo) = (folder.path().join(file), Vec::new());
        std::fs::write(&path, bytes).unwrap();
        add(&path).compile_into(folder.path(), false, &mut cargo)?;
        let code = std::fs::read_to_string(folder.path().join("kernels.rs")).unwrap();
        Ok(String::from_utf8(cargo).unwrap() + &code)
    }

    #[test]
    fn cargo_hears_of_sources_and_warnings_and_spirv_stays_untrusted() {
        let text =
            "#version 450\n#extension GL_EXT_debug_printf : require\nvoid main() { debugPrintfEXT(\"x\"); }";
        let Some(module) = testing::glsl(text, &[]) else { return };
        let told = build("Say.Hello.SPV", &module, |path| Kernels::new().file(path)).unwrap();
        assert!(
            told.starts_with("cargo::rerun-if-changed=")
                && told.contains("Say.Hello.SPV\ncargo::warning=`debugPrintf`")
        );
        assert!(told.contains("fn r#say_hello()") && !told.contains("from_wgsl"), "{told}");
    }

    #[test]
    fn names_that_rust_cannot_take_are_refused() {
        let source = b"@compute @workgroup_size(1) fn main() {}";
        let refusal = |file, add: fn(&Path) -> Kernels| build(file, source, add).unwrap_err().to_string();
        assert!(refusal("2d.wgsl", |path| Kernels::new().file(path)).contains("`2d` cannot name"));
        assert!(
            refusal("a.wgsl", |path| Kernels::new().file(path).file(path))
                .contains("two kernels are named `a`")
        );
        let unknown = refusal("a.wgsl", |path| Kernels::new().variant("b", path, Options::new().set("n", 1)));
        assert!(unknown.contains("no override `n`") && unknown.contains("while compiling `b`"), "{unknown}");
    }
}
