//! The sizes of types, in buffers and in workgroup memory.

use rspirv::dr::Module;
use rspirv::spirv::{Decoration, Word};
use rustc_hash::FxHashMap;

use super::{Index, InstructionExt, Type};

/// What is known of one type.
#[derive(Clone, Copy, Default)]
pub(crate) struct Layout {
    /// Its size under the standard storage layout, by which Vulkan counts workgroup memory.
    pub size: u64,
    /// Its alignment under that layout.
    pub align: u64,
    /// The byte sizes of the scalars in it, or-ed together.
    pub scalar_sizes: u32,
    /// For a struct that can lie in a buffer: where its last byte ends, with one element in a run-time array.
    pub extent: Option<u64>,
    /// For such a struct: whether it or one inside it has members where only Vulkan's scalar layout
    /// allows them, in a storage buffer and in a uniform buffer.
    pub scalar_only: [bool; 2],
}

impl Layout {
    /// Whether its widest scalar is aligned when it starts at `offset`, which every layout demands.
    fn holds_scalars_at(&self, offset: u64) -> bool {
        offset.is_multiple_of(1 << self.scalar_sizes.max(1).ilog2())
    }
}

/// The layout of every type, worked out once, since types may share parts exponentially often.
#[derive(Clone, Default)]
pub(crate) struct Layouts(FxHashMap<Word, Layout>);

/// A struct member as it lies in a buffer.
struct Placed {
    extent: u64,
    align: u64,
    /// Whether a uniform buffer rounds its alignment up to 16.
    aggregate: bool,
    scalar_only: [bool; 2],
}

impl Placed {
    fn align(&self, uniform: bool) -> u64 {
        if uniform && self.aggregate { self.align.max(16) } else { self.align }
    }

    /// `len` of these, `stride` bytes apart.
    fn repeated(self, len: u64, stride: u32) -> Option<Self> {
        let (stride, whole) = (u64::from(stride), Self { aggregate: true, ..self });
        let scalar_only = [0, 1].map(|kind| self.scalar_only[kind] || stride % whole.align(kind == 1) != 0);
        (stride >= self.extent.max(1)).then(|| Self {
            extent: (len - 1) * stride + self.extent,
            scalar_only,
            ..whole
        })
    }
}

impl Layouts {
    pub(crate) fn new(module: &Module, index: &Index) -> Self {
        let mut layouts = Self::default();
        for global in module.types_global_values.iter().filter(|global| global.op().is_type()) {
            let layout = layouts.measure(index, global.id());
            layouts.0.insert(global.id(), layout);
        }
        layouts
    }

    pub(crate) fn get(&self, ty: Word) -> Layout {
        self.0.get(&ty).copied().unwrap_or_default()
    }

    fn measure(&self, index: &Index, ty: Word) -> Layout {
        let scalar = |size: u32| Layout {
            size: size.into(),
            align: size.into(),
            scalar_sizes: size,
            ..Layout::default()
        };
        let row = |of, len: u32| {
            let part = self.get(of);
            Layout { size: part.size.next_multiple_of(part.align) * u64::from(len), extent: None, ..part }
        };
        match *index.ty(ty) {
            Type::Int { bits, .. } | Type::Float { bits } => scalar(bits / 8),
            Type::Vector { of, len } => {
                Layout { align: self.get(of).align * u64::from(len.next_power_of_two()), ..row(of, len) }
            }
            Type::Matrix { of, len } | Type::Array { of, len } => row(of, len),
            Type::RuntimeArray { of } | Type::Cooperative { of, .. } => row(of, 1),
            Type::Struct { ref members } => {
                let mut whole = Layout { align: 1, ..Layout::default() };
                for member in members.iter().map(|&member| self.get(member)) {
                    whole.size = whole.size.next_multiple_of(member.align) + member.size;
                    whole.align = whole.align.max(member.align);
                    whole.scalar_sizes |= member.scalar_sizes;
                }
                let (extent, scalar_only) = self.place_members(index, ty, members).unzip();
                Layout { extent, scalar_only: scalar_only.unwrap_or_default(), ..whole }
            }
            _ => scalar(4),
        }
    }

    fn place_members(&self, index: &Index, ty: Word, members: &[Word]) -> Option<(u64, [bool; 2])> {
        let place = |(&member, n)| {
            let offset = u64::from(index.member_decoration(ty, n, Decoration::Offset)?);
            Some((offset, self.place(index, member, (ty, n))?, self.get(member)))
        };
        let mut placed: Vec<_> = members.iter().zip(0..).map(place).collect::<Option<_>>()?;
        placed.sort_by_key(|&(offset, ..)| offset);
        let (mut end, mut free, mut scalar_only) = (0, [0; 2], [false; 2]);
        for (offset, member, layout) in placed {
            if offset < end || !layout.holds_scalars_at(offset) {
                return None;
            }
            end = offset + member.extent;
            for kind in [0, 1] {
                let align = member.align(kind == 1);
                scalar_only[kind] |= member.scalar_only[kind] || offset % align != 0 || offset < free[kind];
                free[kind] = if member.aggregate { end.next_multiple_of(align) } else { end };
            }
        }
        (end <= u32::MAX.into()).then_some((end, scalar_only))
    }

    /// A matrix takes its layout from the struct member that it is in, however many arrays lie between.
    fn place(&self, index: &Index, ty: Word, member: (Word, u32)) -> Option<Placed> {
        let Layout { size, align, extent, scalar_only, .. } = self.get(ty);
        let decoration = |decoration| index.member_decoration(member.0, member.1, decoration);
        let whole_scalars = |stride: &u32| self.get(ty).holds_scalars_at((*stride).into());
        let stride = || index.decoration(ty, Decoration::ArrayStride).filter(whole_scalars);
        let plain = |extent, align| Placed { extent, align, aggregate: false, scalar_only: [false; 2] };
        let placed = match *index.ty(ty) {
            Type::Int { .. } | Type::Float { .. } => plain(size, align),
            Type::Vector { of, .. } if *index.ty(of) != Type::Bool => plain(size, align),
            Type::Matrix { of, len } => {
                let (rows, columns) = (u64::from(index.parts(of)?), u64::from(len));
                let (count, width) = if decoration(Decoration::RowMajor).is_some() {
                    (rows, columns)
                } else {
                    (columns, rows)
                };
                let scalar = self.get(of).size / rows;
                plain(scalar * width, scalar * width.next_power_of_two())
                    .repeated(count, decoration(Decoration::MatrixStride).filter(whole_scalars)?)?
            }
            Type::Array { of, len } => self.place(index, of, member)?.repeated(len.into(), stride()?)?,
            // Its length is the bytes bound divided by the stride, and must come to at least 1.
            Type::RuntimeArray { of } => {
                Placed { extent: stride()?.into(), ..self.place(index, of, member)?.repeated(1, stride()?)? }
            }
            Type::Struct { .. } => Placed { extent: extent?, align, aggregate: true, scalar_only },
            _ => return None,
        };
        (placed.extent <= u32::MAX.into()).then_some(placed)
    }
}
