//! What an image's ELF file says of its flash, its RAM and its routines.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use object::read::elf::{ElfFile32, ProgramHeader};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

pub(crate) struct Elf {
    pub(crate) path: PathBuf,
    pub(crate) bytes: Vec<u8>,
}

impl Elf {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path: path.into(), bytes })
    }

    fn file(&self) -> Result<ElfFile32<'_>> {
        Ok(ElfFile32::parse(self.bytes.as_slice())?)
    }

    /// Every byte that is flashed: vectors, start-up, code, constants, kernels and initial data.
    pub(crate) fn flash(&self) -> Result<u64> {
        let file = self.file()?;
        let endian = file.endian();
        let loaded =
            file.elf_program_headers().iter().filter(|part| part.p_type(endian) == object::elf::PT_LOAD);
        Ok(loaded.map(|part| u64::from(part.p_filesz(endian))).sum())
    }

    /// Bytes of all statics but those named `POOL` and `SCRATCH`.
    pub(crate) fn ram(&self) -> Result<u64> {
        let file = self.file()?;
        let sections = [".data", ".bss", ".uninit"].into_iter().filter_map(|name| file.section_by_name(name));
        // A mangled name has the length of each part before it.
        let lent = |name: &str| name.contains("4POOL") || name.contains("7SCRATCH");
        let symbols = file.symbols().filter(|symbol| symbol.name().is_ok_and(lent));
        Ok(sections.map(|section| section.size()).sum::<u64>()
            - symbols.map(|symbol| symbol.size()).sum::<u64>())
    }

    /// The soft-float routines that it links. On a target with no FPU, any use of a float calls one.
    pub(crate) fn float_routines(&self) -> Result<Vec<String>> {
        let file = self.file()?;
        let code = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
        Ok(code
            .filter_map(|symbol| symbol.name().ok())
            .filter(|name| is_float_routine(name))
            .map(Into::into)
            .collect())
    }

    /// Whether it links code for this int8 kernel, from a module such as `kernels::int8_conv` or `mcu::conv`.
    pub(crate) fn links_op(&self, op: &str) -> Result<bool> {
        let modules = [format!("7kernels{}int8_{op}", op.len() + 5), format!("3mcu{}{op}", op.len())];
        let file = self.file()?;
        let mut names = file.symbols().filter_map(|symbol| symbol.name().ok());
        Ok(names.any(|name| modules.iter().any(|module| name.contains(module))))
    }
}

/// Arm's names are like `__aeabi_fadd` and `__aeabi_ui2d`, and the generic ones like `__addsf3` and `__fixdfsi`.
fn is_float_routine(name: &str) -> bool {
    match name.strip_prefix("__aeabi_") {
        Some(rest) => rest.starts_with(['f', 'd', 'h']) || rest.ends_with("2f") || rest.ends_with("2d"),
        None if name.starts_with("__") => {
            name.starts_with("__float")
                || name.starts_with("__fix")
                || ["sf2", "sf3", "df2", "df3"].iter().any(|end| name.ends_with(end))
        }
        None => name.contains("4libm") || name.contains("compiler_builtins5float"),
    }
}
