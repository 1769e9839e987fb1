//! Reads the declaration of a texture or a sampler, and refuses by name the kinds that are not supported.

use kernlet_core::package::TextureType;
use kernlet_core::{ElementType, TextureFormat};
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, Dim, ImageFormat, Op, Word};

use super::link::Linker;
use crate::error::{Error, Result};
use crate::reflect::Binding;
use crate::spirv::{Index, InstructionExt, malformed};

pub(super) struct Declared {
    /// The source's variable.
    pub id: Word,
    /// Its group and binding.
    pub place: (u32, u32),
    /// `None` for a sampler.
    pub ty: Option<TextureType>,
    pub is_layered: bool,
    /// It is a texture and a sampler in one.
    pub is_combined: bool,
}

impl Declared {
    /// `None` for a variable that is something else, which a later check names.
    pub(super) fn of(
        linker: &Linker<'_>,
        notes: &Index,
        id: Word,
        known: &[Binding],
    ) -> Result<Option<Self>> {
        let name = notes.name(id).map_or("a variable".into(), |name| format!("`{name}`"));
        let refuse =
            |one: &str, many: &str| Err(Error::new(format!("{name} is {one}, and {many} are not supported")));
        let inner = |ty: &Instruction, n| {
            linker.global(ty.arg(n)).ok_or_else(|| malformed(format!("{name} has no valid type")))
        };
        let mut ty = inner(
            linker.global(linker.type_of(id)).ok_or_else(|| malformed(format!("{name} has no type")))?,
            1,
        )?;
        let is_combined = ty.op() == Op::TypeSampledImage;
        if is_combined {
            ty = inner(ty, 0)?;
        }
        let binding = notes
            .decoration(id, Decoration::Binding)
            .ok_or_else(|| malformed(format!("{name} has no binding number")))?;
        let place = (notes.decoration(id, Decoration::DescriptorSet).unwrap_or(0), binding);
        let (dim, format) = match (ty.op(), &ty.operands[..]) {
            (Op::TypeSampler, _) => {
                return Ok(Some(Self { id, place, ty: None, is_layered: false, is_combined }));
            }
            (Op::TypeArray | Op::TypeRuntimeArray, _) => {
                return refuse("an array of bindings", "binding arrays");
            }
            (Op::TypeImage, &[_, Operand::Dim(dim), _, _, _, _, Operand::ImageFormat(format), ..]) => {
                (dim, format)
            }
            _ => return Ok(None),
        };
        let [depth, layered, multisampled, usage] = [2, 3, 4, 5].map(|n| ty.literal(n).unwrap_or(0));
        let axes = match (dim, layered) {
            _ if depth == 1 => return refuse("a depth texture", "depth textures"),
            _ if multisampled != 0 => return refuse("a multisampled texture", "multisampled textures"),
            (Dim::Dim1D | Dim::DimBuffer, 0) => 1,
            (Dim::Dim2D, 0) => 2,
            (Dim::Dim2D, _) | (Dim::Dim3D, 0) => 3,
            (Dim::DimCube, _) => return refuse("a cube map", "cube maps"),
            (Dim::Dim1D, _) => return refuse("an array of 1D textures", "those"),
            _ => return refuse("a texture for rendering", "those"),
        };
        let channel = inner(ty, 0)?;
        let sample_type = match (channel.op(), channel.literal(0), channel.literal(1)) {
            (Op::TypeFloat, Some(32), _) => ElementType::F32,
            (Op::TypeInt, Some(32), Some(0)) => ElementType::U32,
            (Op::TypeInt, Some(32), _) => ElementType::I32,
            _ => return refuse("a texture whose channels are not read as 32 bits", "those"),
        };
        let is_bgra = known.iter().any(|known| {
            known.is_bgra && (known.group, known.binding) == place && Some(&*known.name) == notes.name(id)
        });
        let is_storage = usage == 2;
        let format = match (format, named(format)) {
            _ if !is_storage => None,
            (ImageFormat::Unknown, _) => is_bgra.then_some(TextureFormat::Bgra8Unorm),
            (_, None) => return refuse(&format!("a texture of the format {format:?}"), "packed formats"),
            (_, known) => known,
        };
        let ty = Some(TextureType { axes, sample_type, is_storage, format });
        Ok(Some(Self { id, place, ty, is_layered: layered != 0, is_combined }))
    }
}

/// SPIR-V spells a format as WebGPU does, but for its ending.
fn named(format: ImageFormat) -> Option<TextureFormat> {
    let name = format!("{format:?}").to_lowercase();
    let (channels, ending) = name.split_at(name.rfind(|c: char| c.is_ascii_digit())? + 1);
    let ending = match ending {
        "" => "unorm",
        "f" => "float",
        "i" => "sint",
        "ui" => "uint",
        other => other,
    };
    TextureFormat::ALL.iter().copied().find(|known| known.to_string() == format!("{channels}{ending}"))
}
