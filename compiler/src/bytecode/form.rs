//! Makes a package's bytecode forms.

use kernlet_core::bytecode::Lines;
use kernlet_core::package::FormKind;
use rustc_hash::FxHashSet;

use super::{Misfit, Settings, emit, map};
use crate::compile::Made;
use crate::error::{Result, Warning};
use crate::ir::Arithmetic;
use crate::shader::Shader;
use crate::source::Position;
use crate::{Options, limits, lower};

pub(crate) fn make(kind: FormKind, shader: &Shader, options: &Options) -> Result<Made> {
    let arithmetic = if kind == FormKind::FixedBytecode { Arithmetic::Fixed } else { Arithmetic::Float };
    let kernel = lower::lower(shader, lower::Options::new(arithmetic, true))?;
    let bytecode =
        emit(&kernel, Settings { fraction_bits: options.fraction_bits_or_default(), optimise: true })
            .map_err(|error| error.at(shader.sources.locate(shader.position)))?;
    let mut made = Made::new(bytecode.bytes, shader.features());
    made.scratch = bytecode.scratch;
    let mut seen = FxHashSet::default();
    let distinct =
        bytecode.misfits.iter().filter(|misfit| seen.insert((misfit.origin.line, misfit.written.to_bits())));
    made.warnings = distinct
        .take(limits::WARNINGS)
        .map(|misfit| warning(shader, misfit, options.fraction_bits_or_default()))
        .collect();
    made.debug = Lines::chunk(kind, bytecode.notes.iter().map(|note| note.origin.line)).collect();
    if options.debug {
        // A kernel may be too large unoptimised. The checker says so when it meets no map.
        made.debug.extend(
            map::make(shader, arithmetic, options.fraction_bits_or_default())
                .iter()
                .flat_map(|map| map.chunk(kind)),
        );
    }
    Ok(made)
}

fn warning(shader: &Shader, Misfit { origin, written, used, .. }: &Misfit, bits: u8) -> Warning {
    let at = shader.position.filter(|_| origin.line != 0).map(|at| Position {
        line: origin.line,
        column: 0,
        ..at
    });
    let whole = 32 - bits;
    shader.warning(
        at,
        format!("the constant {written:?} does not fit Q{whole}.{bits} fixed point, and becomes {used:.5}"),
    )
}
