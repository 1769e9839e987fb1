//! Prints a kernel as `no_std` Rust, for `kernlet_soft::native`.
//!
//! Each arithmetic gets two functions. One takes invocations one by one, and runs anywhere. The other maps them
//! to vector lanes, and is compiled only where there is a vector unit.
//!
//! `subgroups` turns those into barriers. `plan` splits the kernel at its barriers, after `converge` where it must, and `shape` finds what differs
//! between lanes. `function`, `statement`, `access` and `expression` then print, from the outside in.

mod access;
mod bindings;
mod converge;
mod counted;
mod expression;
mod function;
mod plan;
mod printer;
mod shape;
mod statement;
mod subgroups;
#[cfg(test)]
mod tests;
mod text;

use self::printer::Settings;
use self::shape::Batching;
use self::text::{Text, remark};
use crate::error::Result;
use crate::ir::{Arithmetic, Kernel, Op, StmtKind, Type, walk};
use crate::shader::Shader;
use crate::{Options, lower};

/// The arithmetic that a kernel gets native code for. Only what is named is linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Native {
    /// IEEE floats.
    Float,
    /// Fixed point, with the format of [`Options::fraction_bits`].
    Fixed,
    /// Each of them.
    Both,
}

/// The `fraction_bits` of a body that serves every arithmetic.
const ANY_FORMAT: u8 = u8::MAX;

/// The items of a module that holds the kernel's typed arguments. They name the core crate `kernlet_core`.
pub(crate) fn typed_bindings(shader: &Shader) -> String {
    let mut out = Text::default();
    bindings::print(shader, &mut out);
    out.text
}

/// The items of a module that holds the kernel's native code, for the package with this interface, and the least
/// scratch memory in which all of that code runs.
pub(crate) fn native(
    shader: &Shader,
    options: &Options,
    native: Native,
    interface: &[u8],
) -> Result<(String, usize)> {
    let lower = |arithmetic| lower::lower(shader, lower::Options::new(arithmetic, true));
    let (float, fixed) = (lower(Arithmetic::Float)?, lower(Arithmetic::Fixed));
    let agnostic = !has_floats(&float) && fixed.as_ref().is_ok_and(|fixed| !has_floats(fixed));
    let bodies = match native {
        // Lowering for fixed point unrolls less, which suits a microcontroller.
        _ if agnostic => vec![("INTEGER", ANY_FORMAT, if options.without_gpu { fixed? } else { float })],
        Native::Float => vec![("FLOAT", 0, float)],
        Native::Fixed => vec![("FIXED", options.fraction_bits_or_default(), fixed?)],
        Native::Both => vec![("FLOAT", 0, float), ("FIXED", options.fraction_bits_or_default(), fixed?)],
    };
    let file = shader.sources.files.iter().find(|file| shader.position.is_some_and(|at| at.file == file.id));
    let source: Vec<_> = file.and_then(|file| file.text.as_deref()).unwrap_or_default().lines().collect();

    let mut out = Text::default();
    let mut most_scratch = 0;
    let names: Vec<_> = bodies.iter().map(|body| body.0).collect();
    out.line("use kernlet_soft::native::{Body, Native};\n");
    out.line(format_args!("/// The native code of `{}`, for `Package::with_native`.", remark(&shader.name)));
    out.line(format_args!("pub static NATIVE: Native = Native::new(&[{}]);\n", names.join(", ")));
    for (name, fraction_bits, mut kernel) in bodies {
        subgroups::exchange_in_memory(&mut kernel);
        let what = match fraction_bits {
            0 => "in floats".into(),
            ANY_FORMAT => "in any arithmetic, since it has no floats".into(),
            bits => format!("in Q{}.{bits} fixed point", 32 - bits),
        };
        out.line(format_args!("/// The kernel {what}."));
        out.open(format_args!("pub const {name}: Body = kernlet_soft::__generated_body!"));
        out.line(format_args!("interface: INTERFACE, fraction_bits: {fraction_bits},"));
        let fraction_bits =
            Some(fraction_bits).filter(|fraction_bits| ![0, ANY_FORMAT].contains(fraction_bits));
        let settings = Settings { source: &source, fraction_bits, step_budget: options.step_budget };
        let print = |batching| function::print(kernel.clone(), batching, settings, 2);
        let (code, scratch) = print(Batching::ONE_BY_ONE).ok_or_else(|| {
            shader.error(shader.position, "native code would need over 1 GiB of scratch memory")
        })?;
        if let Some(board) = options.board.filter(|board| scratch > board.limits.scratch.into()) {
            let (name, max) = (&shader.name, board.limits.scratch);
            let message = format!(
                "native `{name}` needs {scratch} bytes of scratch memory, but {} allows {max}",
                board.name
            );
            return Err(shader.error(shader.position, message));
        }
        most_scratch = most_scratch.max(scratch as usize);
        out.line(format_args!("one_by_one(scratch: {scratch}) |work| {{\n{code}    }}"));
        let batching = Batching::in_lanes(&kernel).filter(|_| !options.without_gpu);
        if let Some((Batching { lanes, .. }, (code, scratch))) = batching.and_then(|b| Some((b, print(b)?))) {
            out.line(format_args!("in_lanes(x{lanes}, scratch: {scratch}) |work| {{\n{code}    }}"));
        }
        out.close_with("};\n");
    }
    if agnostic {
        out.line("/// The same code.\npub const FLOAT: Body = INTEGER;\n/// The same code.\npub const FIXED: Body = INTEGER;\n");
    }
    out.line("/// The bindings and the workgroup that the code relies on, as its package stores them.");
    out.line(format_args!("const INTERFACE: &[u8] = b\"{}\";", interface.escape_ascii()));
    Ok((out.text, most_scratch))
}

fn has_floats(kernel: &Kernel) -> bool {
    let mut found = false;
    walk(&kernel.body, &mut |stmt| {
        stmt.kind.operands(&mut |value| found |= kernel[value].ty == Type::Float);
        found |= matches!(stmt.kind, StmtKind::Let(_, Op::Recode(..)));
    });
    found
}
