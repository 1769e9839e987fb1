//! Writes a model as Rust, for `include_model!`.

use std::path::{Path, PathBuf};
use std::string::String;
use std::{format, fs, io};

use super::commands::Generated;
use super::parts::OP_NAMES;
use super::{Layer, Model, Port};

impl Model {
    /// In a build script, saves it for [`include_model!`](crate::include_model) under `name`.
    ///
    /// Generated kernels are saved as native code. A target with no operating system gets no other form of them.
    pub fn save(&self, name: &str) -> io::Result<()> {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            let message = format!("{name:?} cannot name a model: use letters, digits, `_` and `-`");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let out = std::env::var_os("OUT_DIR");
        let out = out.ok_or_else(|| io::Error::other("OUT_DIR is not set: call this from build.rs"))?;
        let is_firmware = std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "none");
        self.save_in(&PathBuf::from(out).join("kernlet"), name, is_firmware)
    }

    /// The same outside a build script, for the command line.
    #[doc(hidden)]
    pub fn save_in(&self, folder: &Path, name: &str, is_firmware: bool) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        fs::write(folder.join(format!("{name}.weights")), &*self.weights)?;
        let commands = self.save_commands(folder, name, is_firmware)?;
        fs::write(folder.join(format!("{name}.model.rs")), self.rust(name, &commands))
    }

    /// Writes the generated kernels, and gives the expression of those and of the commands.
    fn save_commands(&self, folder: &Path, name: &str, is_firmware: bool) -> io::Result<String> {
        let plans = &self.commands[..self.commands.len().min(if is_firmware { 1 } else { usize::MAX })];
        let mut kernels = String::new();
        for kernel in 0..plans.iter().flat_map(|plan| plan.kernels()).max().map_or(0, |last| last + 1) {
            let Generated::Sources(sources) = &self.generated else {
                return Err(io::Error::other(
                    "an included model has lost the source of its generated kernels",
                ));
            };
            let (package, code) = sources.native(kernel, is_firmware)?;
            let files = ["knl", "kernel.rs"].map(|end| format!("{name}.{kernel}.{end}"));
            fs::write(folder.join(&files[0]), package)?;
            fs::write(folder.join(&files[1]), code)?;
            kernels += &format!("\n        generated_kernel!({:?}, {:?}),", files[0], files[1]);
        }
        Ok(format!("(const {{ &{plans:?} }}, &[{kernels}])"))
    }

    fn rust(&self, name: &str, commands: &str) -> String {
        format!(
            "model(\n    const {{ [&[{}], &[{}]] }},\n    const {{ &[{}] }},\n    &{:?},\n    (&{:?}, {:?}, {}),\n    \
             const {{ &Aligned(*include_bytes!(\"{name}.weights\")) }},\n    {:?},\n    {commands},\n)\n",
            list(&self.inputs, port),
            list(&self.outputs, port),
            list(&self.layers, layer),
            &*self.params,
            &*self.slots,
            self.arena,
            self.scratch,
            (self.reuses_input, self.command_slots, self.kernel_count),
        )
    }
}

fn list<T>(items: &[T], print: fn(&T) -> String) -> String {
    items.iter().map(|item| format!("\n        {},", print(item))).collect()
}

fn port(Port { element, rank, extents, quantisation, slot }: &Port) -> String {
    let (scale, zero_point) = (quantisation.scale.to_bits(), quantisation.zero_point);
    format!(
        "port(ElementType::{element:?}, ({rank}, {extents:?}), (f32::from_bits({scale:#x}), {zero_point}), {slot})"
    )
}

fn layer(Layer { name, op, macs, result, dispatch }: &Layer) -> String {
    let op = OP_NAMES.get(usize::from(op.number)).unwrap_or(&"COMMAND");
    format!("layer({name:?}, &{op}, {macs}, {}, {dispatch:?})", port(result))
}
