//! Textures, which are tensors with a format, and samplers.
//!
//! The compiler turns each texture into a storage buffer, and gives a kernel one more uniform block with the size
//! and the format of each. The numbers here are those that its `textures/library.wgsl` reads.

use core::fmt;

use crate::args::Value;
use crate::tensor::{Traits, View};
use crate::{Arg, AsArg, BindingProblem, Element, ElementType, Error, Result, Tensor};

/// The most texels along an axis. Each of them has a coordinate that an `f32` holds exactly.
const MAX_EXTENT: usize = 1 << 24;

const UNORM: u8 = 1 << 4;
const SNORM: u8 = 2 << 4;
const UINT: u8 = 3 << 4;
const SINT: u8 = 4 << 4;
const FLOAT: u8 = 5 << 4;
const SRGB: u8 = 6 << 4;
const MEANING: u8 = 7 << 4;
const BGRA: u8 = 1 << 7;

/// Declares the formats, each by its channels, the bytes of a channel, and what those mean.
macro_rules! formats {
    ($($name:ident $text:literal $channels:literal $bytes:literal $meaning:expr;)*) => {
        /// How a tensor's elements make texels. The names and the meanings are WebGPU's.
        ///
        /// It displays as WebGPU spells it, such as `rgba8unorm`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[non_exhaustive]
        #[repr(u8)]
        pub enum TextureFormat {
            $(
                #[doc = concat!("`", $text, "`.")]
                $name = u8::ilog2($channels) as u8 | (u8::ilog2($bytes) as u8) << 2 | $meaning,
            )*
        }

        impl TextureFormat {
            /// Every format.
            pub const ALL: &'static [Self] = &[$(Self::$name),*];
        }

        impl fmt::Display for TextureFormat {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$name => $text,)* })
            }
        }
    };
}

formats! {
    R8Unorm "r8unorm" 1 1 UNORM;
    Rg8Unorm "rg8unorm" 2 1 UNORM;
    Rgba8Unorm "rgba8unorm" 4 1 UNORM;
    R8Snorm "r8snorm" 1 1 SNORM;
    Rg8Snorm "rg8snorm" 2 1 SNORM;
    Rgba8Snorm "rgba8snorm" 4 1 SNORM;
    R8Uint "r8uint" 1 1 UINT;
    Rg8Uint "rg8uint" 2 1 UINT;
    Rgba8Uint "rgba8uint" 4 1 UINT;
    R8Sint "r8sint" 1 1 SINT;
    Rg8Sint "rg8sint" 2 1 SINT;
    Rgba8Sint "rgba8sint" 4 1 SINT;
    R16Unorm "r16unorm" 1 2 UNORM;
    Rg16Unorm "rg16unorm" 2 2 UNORM;
    Rgba16Unorm "rgba16unorm" 4 2 UNORM;
    R16Snorm "r16snorm" 1 2 SNORM;
    Rg16Snorm "rg16snorm" 2 2 SNORM;
    Rgba16Snorm "rgba16snorm" 4 2 SNORM;
    R16Uint "r16uint" 1 2 UINT;
    Rg16Uint "rg16uint" 2 2 UINT;
    Rgba16Uint "rgba16uint" 4 2 UINT;
    R16Sint "r16sint" 1 2 SINT;
    Rg16Sint "rg16sint" 2 2 SINT;
    Rgba16Sint "rgba16sint" 4 2 SINT;
    R16Float "r16float" 1 2 FLOAT;
    Rg16Float "rg16float" 2 2 FLOAT;
    Rgba16Float "rgba16float" 4 2 FLOAT;
    R32Uint "r32uint" 1 4 UINT;
    Rg32Uint "rg32uint" 2 4 UINT;
    Rgba32Uint "rgba32uint" 4 4 UINT;
    R32Sint "r32sint" 1 4 SINT;
    Rg32Sint "rg32sint" 2 4 SINT;
    Rgba32Sint "rgba32sint" 4 4 SINT;
    R32Float "r32float" 1 4 FLOAT;
    Rg32Float "rg32float" 2 4 FLOAT;
    Rgba32Float "rgba32float" 4 4 FLOAT;
    Rgba8UnormSrgb "rgba8unorm-srgb" 4 1 SRGB;
    Bgra8Unorm "bgra8unorm" 4 1 UNORM | BGRA;
    Bgra8UnormSrgb "bgra8unorm-srgb" 4 1 SRGB | BGRA;
}

impl TextureFormat {
    /// The elements in a texel: 1, 2 or 4.
    pub const fn channels(self) -> usize {
        1 << (self as u8 & 3)
    }

    /// The type of a tensor that has this format.
    pub const fn element(self) -> ElementType {
        use ElementType::{F16, F32, I8, I16, I32, U8, U16, U32};
        match (self as u8 & MEANING, self as u8 >> 2 & 3) {
            (FLOAT, 1) => F16,
            (FLOAT, _) => F32,
            (SNORM | SINT, 0) => I8,
            (SNORM | SINT, 1) => I16,
            (SINT, _) => I32,
            (_, 0) => U8,
            (_, 1) => U16,
            _ => U32,
        }
    }

    /// The type in which a kernel sees a channel: `f32`, `i32` or `u32`.
    pub const fn sample_type(self) -> ElementType {
        match self as u8 & MEANING {
            UINT => ElementType::U32,
            SINT => ElementType::I32,
            _ => ElementType::F32,
        }
    }
}

/// What a sampler reads beyond the edge of a texture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressMode {
    /// The texel at the edge.
    ClampToEdge = 0,
    /// The texture again.
    Repeat = 1,
    /// The texture again, mirrored each time.
    MirrorRepeat = 2,
}

/// How a kernel samples a texture. It is a plain value, which is given as the argument for a `sampler`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampler(pub(crate) [u8; 4]);

impl Sampler {
    /// Takes the nearest texel, and clamps to the edge.
    pub const NEAREST: Self = Self([0; 4]);
    /// Mixes the nearest texels along each axis, and clamps to the edge.
    pub const LINEAR: Self = Self([1, 0, 0, 0]);

    /// The same filter, with these modes along x, y and z.
    #[must_use]
    pub const fn address(self, [x, y, z]: [AddressMode; 3]) -> Self {
        Self([self.0[0] & 1 | (x as u8) << 1 | (y as u8) << 3 | (z as u8) << 5, 0, 0, 0])
    }
}

/// A view of a tensor, with the format of its texels: see [`Tensor::texture`].
///
/// Given for a buffer, it stands for its tensor.
#[derive(Clone, Copy, Debug)]
pub struct Texture {
    pub(crate) view: View,
    /// Texels along x, y and z. The layers of an array count along z.
    size: [u32; 3],
    axes: u8,
    format: TextureFormat,
    sampler: Sampler,
}

impl<T: Element> Tensor<T> {
    /// A view of it as a texture, for a kernel to load, store or sample.
    ///
    /// Its shape is `[width, channels]`, `[height, width, channels]`, or `[layers, height, width, channels]` for an
    /// array or a 3D texture. Its element type and its channels are the format's.
    pub fn texture(&self, format: TextureFormat) -> Result<Texture> {
        if T::TYPE != format.element() {
            return Err(Error::WrongElement { given: T::TYPE, expected: format.element() });
        }
        let Some((&channels, extents)) =
            self.shape().split_last().filter(|(_, rest)| (1..=3).contains(&rest.len()))
        else {
            return Err(Error::Operand(
                "a texture has one to three axes of texels, and then one of channels",
            ));
        };
        if channels != format.channels() {
            let what = "the last axis, which holds the format's channels,";
            return Err(Error::OperandExtent { what, given: channels, expected: format.channels() });
        }
        if !extents.iter().all(|extent| (1..=MAX_EXTENT).contains(extent)) {
            return Err(Error::Operand("a texture has from 1 to 16,777,216 texels along each axis"));
        }
        let mut size = [1; 3];
        size.iter_mut().zip(extents.iter().rev()).for_each(|(to, &extent)| *to = extent as u32);
        Ok(Texture { view: self.view, size, axes: extents.len() as u8, format, sampler: Sampler::LINEAR })
    }
}

impl Texture {
    /// The bytes that a kernel is told of each texture.
    pub(crate) const RECORD: usize = 16;

    /// The same texture, for a binding that combines it with a sampler, as GLSL's `sampler2D` does. Without this
    /// call that is [`Sampler::LINEAR`].
    #[must_use]
    pub const fn with_sampler(self, sampler: Sampler) -> Self {
        Self { sampler, ..self }
    }

    pub(crate) fn record(&self) -> [u8; Self::RECORD] {
        let [x, y, z] = self.size;
        bytemuck::cast([x, y, z, u32::from_le_bytes([self.format as u8, self.sampler.0[0], 0, 0])])
    }

    /// Its view as a binding of this type uses it, if it suits that.
    pub(crate) fn bound_to(&self, ty: TextureType) -> Result<View, BindingProblem> {
        match ty.format {
            _ if self.axes != ty.axes => {
                Err(BindingProblem::TextureAxes { given: self.axes, expected: ty.axes })
            }
            Some(expected) if expected != self.format => {
                Err(BindingProblem::TextureFormat { given: self.format, expected })
            }
            _ if self.format.sample_type() != ty.sample_type => {
                Err(BindingProblem::SampleType { given: self.format, expected: ty.sample_type })
            }
            _ => {
                let mut view = self.view;
                view.part.traits.set(Traits::SAMPLED, !ty.is_storage);
                Ok(view)
            }
        }
    }
}

impl AsArg for Texture {
    fn as_arg(&self) -> Arg<'_> {
        Arg { name: None, value: Value::Texture(self) }
    }
}

impl AsArg for Sampler {
    fn as_arg(&self) -> Arg<'_> {
        Arg { name: None, value: Value::Sampler(self) }
    }
}

/// What a kernel declares of a texture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::exhaustive_structs, reason = "the crates are released together")]
pub struct TextureType {
    /// Its axes of texels, that of an array's layers included.
    pub axes: u8,
    /// `f32`, `i32` or `u32`.
    pub sample_type: ElementType,
    /// Otherwise it is sampled.
    pub is_storage: bool,
    /// The format of a storage texture that states one.
    pub format: Option<TextureFormat>,
}

/// What a binding stands for in its kernel's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::exhaustive_enums, reason = "the crates are released together")]
pub enum Role {
    /// A buffer or the immediate block.
    Buffer,
    /// A sampler, which is a uniform word.
    Sampler,
    /// The uniform block that describes the textures. The device fills it, so it takes no argument.
    TextureSizes,
    /// A texture, which is a storage buffer of words.
    Texture(TextureType),
}

impl Role {
    const SAMPLE_TYPES: [ElementType; 4] =
        [ElementType::F32, ElementType::I32, ElementType::U32, ElementType::F32];

    /// Reads the two bytes of a binding's record that [`Self::encode`] gave.
    pub(crate) fn decode([format, role]: [u8; 2]) -> Self {
        match role {
            0 => Self::Buffer,
            1 => Self::Sampler,
            2 => Self::TextureSizes,
            _ => Self::Texture(TextureType {
                axes: role >> 4 & 3,
                sample_type: Self::SAMPLE_TYPES[usize::from(role & 3)],
                is_storage: role & 4 != 0,
                format: TextureFormat::ALL.iter().copied().find(|&known| known as u8 == format),
            }),
        }
    }

    /// The bytes for a record's element, which is a format here, and for its role.
    #[cfg(feature = "std")]
    pub(crate) fn encode(self, element: u8) -> [u8; 2] {
        match self {
            Self::Buffer => [element, 0],
            Self::Sampler => [0, 1],
            Self::TextureSizes => [0, 2],
            Self::Texture(TextureType { axes, sample_type, is_storage, format }) => {
                let sample_type =
                    Self::SAMPLE_TYPES.iter().position(|&known| known == sample_type).unwrap_or(0);
                [
                    format.map_or(0, |format| format as u8),
                    axes << 4 | u8::from(is_storage) << 2 | sample_type as u8,
                ]
            }
        }
    }
}
