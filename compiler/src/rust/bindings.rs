//! Prints a kernel's typed arguments: one struct of its bindings, and one for each struct in its parameters.

use kernlet_core::package::{BindingKind, Role};
use rspirv::spirv::{Decoration, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::text::{Text, identifier, remark};
use crate::reflect::Binding;
use crate::shader::Shader;
use crate::spirv::{Index, Type};
use crate::value::Scalar;

/// The words that cannot name a field as they are. The first four cannot even as raw identifiers.
const KEYWORDS: &str = "self Self super crate abstract as async await become box break const continue do dyn else \
    enum extern false final fn for gen if impl in let loop macro match mod move mut override priv pub ref return \
    static struct trait true try type typeof unsafe unsized use virtual where while yield";

/// Hands out names that differ from one another.
#[derive(Default)]
struct Names(FxHashSet<String>);

impl Names {
    fn unique(&mut self, wanted: &str) -> String {
        let mut name = identifier(wanted);
        while KEYWORDS.split(' ').take(4).any(|word| word == name) || !self.0.insert(name.clone()) {
            name += &format!("_{}", self.0.len());
        }
        if KEYWORDS.split(' ').any(|word| word == name) { format!("r#{name}") } else { name }
    }
}

/// How the matrices in a member are laid out.
#[derive(Clone, Copy, Default)]
struct Matrices {
    stride: u32,
    row_major: bool,
}

struct Types<'a> {
    index: &'a Index,
    /// The Rust name of each struct that has been printed, and the path to each member.
    structs: FxHashMap<Word, (String, Vec<String>)>,
    names: Names,
    out: &'a mut Text,
}

pub(super) fn print(shader: &Shader, out: &mut Text) {
    // A struct of the kernel starts with a capital, and must not hide one of these.
    let reserved =
        ["Bindings", "Body", "Native", "NATIVE", "FLOAT", "FIXED", "INTERFACE", "Ok", "Err", "Some"];
    let names = Names(reserved.map(String::from).into_iter().collect());
    let mut types = Types { index: &shader.index, structs: FxHashMap::default(), names, out };
    let (mut names, mut generics, mut fields) = (Names::default(), Vec::new(), Vec::new());
    let (mut layouts, mut arguments) = (Text { text: String::new(), depth: types.out.depth + 2 }, Vec::new());
    for (slot, binding) in
        shader.bindings.iter().enumerate().filter(|(_, binding)| binding.role != Role::TextureSizes)
    {
        let name = names.unique(&binding.name);
        let ty = if binding.role != Role::Buffer {
            arguments.push(format!("kernlet_core::AsArg::as_arg(&self.{name})"));
            format!("kernlet_core::{}", if binding.role == Role::Sampler { "Sampler" } else { "Texture" })
        } else if binding.kind == BindingKind::Storage {
            let element =
                binding.element.map(|element| element.to_string().replace("f16", "kernlet_core::f16"));
            generics.push(match element {
                Some(element) => (format!("T_{slot}"), format!("kernlet_core::BindsTo<{element}>"), element),
                None => (format!("T_{slot}"), "kernlet_core::Element".into(), "u32".into()),
            });
            arguments.push(format!("kernlet_core::AsArg::as_arg(&self.{name})"));
            format!("kernlet_core::Tensor<T_{slot}>")
        } else {
            let (ty, offset, matrices) = contents(&shader.index, binding);
            let rust = types.rust(ty);
            layouts.line(format_args!("let mut bytes{slot} = [0u8; {}];", binding.min_size));
            let (bytes, from) = (format!("bytes{slot}"), format!("self.{name}"));
            types.write(&mut layouts, &bytes, (&from, ty), &offset.to_string(), matrices);
            arguments.push(format!("kernlet_core::Arg::bytes(&bytes{slot})"));
            rust
        };
        let place = match binding.kind {
            BindingKind::Immediate => "the immediate block".into(),
            _ => format!("group {}, binding {}", binding.group, binding.binding),
        };
        fields.push((format!("/// `{}`: {place}.", remark(&binding.name)), format!("pub {name}: {ty},")));
    }
    let list = |part: fn(&(String, String, String)) -> String| {
        let parts: Vec<_> = generics.iter().map(part).collect();
        if parts.is_empty() { String::new() } else { format!("<{}>", parts.join(", ")) }
    };
    out.line("/// The kernel's arguments, for `run`. Parameters are laid out as the kernel declares them.");
    out.line("#[derive(Clone, Copy, Debug)]");
    out.open(format_args!(
        "pub struct Bindings{}",
        list(|(name, bound, usual)| format!("{name}: {bound} = {usual}"))
    ));
    fields.into_iter().flat_map(<[String; 2]>::from).for_each(|line| out.line(line));
    out.close();
    out.line("");
    let (bounds, names) =
        (list(|(name, bound, _)| format!("{name}: {bound}")), list(|(name, ..)| name.clone()));
    out.open(format_args!("impl{bounds} kernlet_core::Args for Bindings{names}"));
    out.open("fn with_args<R_>(&self, with: impl ::core::ops::FnOnce(&[kernlet_core::Arg<'_>]) -> R_) -> R_");
    out.text += &layouts.text;
    out.line("with(&[");
    arguments.iter().for_each(|argument| out.line(format_args!("    {argument},")));
    out.line("])");
    out.close();
    out.close();
}

fn member(index: &Index, ty: Word, n: u32) -> (u32, Matrices) {
    let decoration = |decoration| index.member_decoration(ty, n, decoration);
    let stride = decoration(Decoration::MatrixStride).unwrap_or(0);
    let matrices = Matrices { stride, row_major: decoration(Decoration::RowMajor).is_some() };
    (decoration(Decoration::Offset).unwrap_or(0), matrices)
}

/// The type of a uniform or immediate variable, without the nameless block that WGSL's compiler puts round it.
fn contents(index: &Index, binding: &Binding) -> (Word, u32, Matrices) {
    let block = index.pointee(binding.variables[0]).map_or(0, |(_, block)| block);
    match index.ty(block) {
        Type::Struct { members } if members.len() == 1 && index.member_name(block, 0).is_none() => {
            let (offset, matrices) = member(index, block, 0);
            (members[0], offset, matrices)
        }
        _ => (block, 0, Matrices::default()),
    }
}

/// The name and the columns of the matrix that starts at member `n`, where naga has made each column a member.
fn split_matrix(index: &Index, ty: Word, n: u32) -> Option<(&str, u32)> {
    let name = index.member_name(ty, n)?.strip_suffix("_col0")?;
    let part = |column: u32| {
        Some(index.part(ty, n + column))
            .filter(|_| index.member_name(ty, n + column) == Some(&format!("{name}_col{column}")))
    };
    let columns = (0..4).take_while(|&column| part(column) == part(0)).count() as u32;
    (index.name(ty)?.starts_with("std140_") && columns > 1).then_some((name, columns))
}

impl Types<'_> {
    /// The Rust type that holds a value of `ty`. Structs are printed when they are first met.
    fn rust(&mut self, ty: Word) -> String {
        let index = self.index;
        match (index.ty(ty), index.scalar(ty)) {
            (&Type::Vector { of, len } | &Type::Matrix { of, len } | &Type::Array { of, len }, _) => {
                format!("[{}; {len}]", self.rust(of))
            }
            (Type::Struct { members }, _) => self.structure(ty, members),
            (_, Some(Scalar::Float { bits: 16 })) => "kernlet_core::f16".into(),
            (_, Some(Scalar::Float { bits })) => format!("f{bits}"),
            (_, Some(Scalar::Int { bits, signed })) => format!("{}{bits}", if signed { 'i' } else { 'u' }),
            _ => "u32".into(),
        }
    }

    fn structure(&mut self, ty: Word, members: &[Word]) -> String {
        if let Some((name, _)) = self.structs.get(&ty) {
            return name.clone();
        }
        let types: Vec<_> = members.iter().map(|&member| self.rust(member)).collect();
        let source = self.index.name(ty).unwrap_or("Params").trim_start_matches("std140_");
        let mut wanted = identifier(source);
        wanted[..1].make_ascii_uppercase();
        let name = self.names.unique(&wanted.replace("T_", "T"));
        self.out.line(format_args!("/// The kernel's struct `{}`.", remark(source)));
        self.out.line("#[derive(Clone, Copy, Debug, PartialEq)]");
        self.out.open(format_args!("pub struct {name}"));
        let (mut names, mut fields) = (Names::default(), Vec::new());
        for (n, rust) in (0..).zip(types) {
            if fields.len() > n as usize {
                continue;
            }
            let matrix = split_matrix(self.index, ty, n);
            let wanted = matrix.map(|(name, _)| name).or(self.index.member_name(ty, n));
            let field = names.unique(wanted.unwrap_or(&format!("member{n}")));
            self.out.line(format_args!("/// At byte {}.", member(self.index, ty, n).0));
            if let Some((_, columns)) = matrix {
                self.out.line(format_args!("pub {field}: [{rust}; {columns}],"));
                fields.extend((0..columns).map(|column| format!("{field}[{column}]")));
            } else {
                self.out.line(format_args!("pub {field}: {rust},"));
                fields.push(field);
            }
        }
        self.out.close();
        self.out.line("");
        self.structs.insert(ty, (name.clone(), fields));
        name
    }

    /// Prints the statements that copy the value `from` to the offset `at` in `bytes`.
    fn write(&self, out: &mut Text, bytes: &str, (from, ty): (&str, Word), at: &str, matrices: Matrices) {
        let index = self.index;
        let width = |ty| match index.shape(ty) {
            Some((Scalar::Float { bits } | Scalar::Int { bits, .. }, _)) => bits / 8,
            _ => 4,
        };
        let (part, stride) = match *index.ty(ty) {
            Type::Struct { ref members } => {
                for ((n, &part), field) in (0..).zip(members).zip(&self.structs[&ty].1) {
                    let (offset, matrices) = member(index, ty, n);
                    let at =
                        at.parse::<u32>().map_or(format!("{at} + {offset}"), |at| (at + offset).to_string());
                    self.write(out, bytes, (&format!("{from}.{field}"), part), &at, matrices);
                }
                return;
            }
            Type::Array { of, .. } => (of, index.decoration(ty, Decoration::ArrayStride).unwrap_or(0)),
            Type::Matrix { of, .. } if matrices.row_major => (of, width(of)),
            Type::Matrix { of, .. } => (of, matrices.stride),
            Type::Vector { of, .. } if matrices.row_major && matrices.stride != 0 => (of, matrices.stride),
            Type::Vector { of, .. } => (of, width(of)),
            _ => return out.line(format_args!("kernlet_core::put_param(&mut {bytes}, {at}, {from});")),
        };
        let depth = out.depth;
        out.open(format_args!("for (n{depth}, part) in {from}.into_iter().enumerate()"));
        self.write(out, bytes, ("part", part), &format!("{at} + n{depth} * {stride}"), matrices);
        out.close();
    }
}
