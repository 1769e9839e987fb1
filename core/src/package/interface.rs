//! The part of a package that says how to call its kernel.

use core::fmt;

use super::word;
use crate::{Access, BindingProblem, ElementType, Error, Label};

/// Workgroup size (three words), workgroup memory, used and declared bindings, and the name's place.
pub(super) const HEADER: usize = 32;
/// Group, binding, least size, stride, a word of kind, access, element and role, and the name's place.
pub(super) const RECORD: usize = 28;
/// Where the access lies in a record.
const ACCESS: usize = 17;

/// Element types by their stored code, less one; 0 stands for none.
pub const ELEMENTS: [ElementType; 11] = {
    use ElementType::{F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
    [F32, I32, U32, F16, I16, U16, I8, U8, F64, I64, U64]
};

/// How a kernel reaches a binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[allow(clippy::exhaustive_enums, reason = "a backend must handle every kind")]
pub enum BindingKind {
    /// A storage buffer, which takes a tensor.
    Storage = 0,
    /// A uniform buffer, which takes a tensor or [`Params`](crate::Params).
    Uniform = 1,
    /// The immediate (push-constant) block, which takes [`Params`](crate::Params).
    Immediate = 2,
}

/// A variable that a kernel shares with its caller.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Binding<'a> {
    pub(crate) name: &'a [u8],
    /// The group that the source gives it.
    pub group: u32,
    /// The binding number that the source gives it.
    pub binding: u32,
    /// How the kernel reaches it.
    pub kind: BindingKind,
    /// What the entry point does to it. Empty if it is declared and never used.
    pub access: Access,
    /// Its scalar type, if it is a scalar, a vector or an array of one type throughout.
    pub element: Option<ElementType>,
    /// Its size in bytes, with one element in a run-time array.
    pub min_size: u32,
    /// The bytes per element of its run-time array, or 0 if it has none.
    pub stride: u32,
    /// What it stands for in the source.
    #[cfg(feature = "textures")]
    #[doc(hidden)]
    pub role: super::Role,
}

impl<'a> Binding<'a> {
    /// An unused binding of no size at group 0, binding 0, for a compiler to fill in.
    #[doc(hidden)]
    pub const fn new(name: &'a str, kind: BindingKind) -> Self {
        let name = name.as_bytes();
        Self {
            name,
            group: 0,
            binding: 0,
            kind,
            access: Access::empty(),
            element: None,
            min_size: 0,
            stride: 0,
            #[cfg(feature = "textures")]
            role: super::Role::Buffer,
        }
    }

    /// Whether the caller gives it an argument. The device itself describes a kernel's textures to it.
    #[doc(hidden)]
    #[inline]
    pub fn takes_argument(&self) -> bool {
        #[cfg(feature = "textures")]
        return self.role != super::Role::TextureSizes;
        #[cfg(not(feature = "textures"))]
        true
    }

    /// Whether it takes elements of this type, on a device with these fraction bits.
    #[doc(hidden)]
    #[inline]
    pub fn check_element(&self, given: ElementType, fraction_bits: Option<u8>) -> Result<(), BindingProblem> {
        match (given, self.element) {
            (ElementType::Fixed(bits), Some(ElementType::F32)) if fraction_bits == Some(bits) => Ok(()),
            (ElementType::Fixed(_), _) => Err(BindingProblem::FixedPoint(given)),
            (_, Some(ElementType::U32 | ElementType::I32)) if given.size() < 4 => Ok(()),
            (_, Some(expected)) if expected != given => Err(BindingProblem::WrongElement { given, expected }),
            _ => Ok(()),
        }
    }

    /// The error of an argument in this slot.
    #[doc(hidden)]
    pub fn error(&self, slot: usize, problem: BindingProblem) -> Error {
        Error::Binding { slot: slot as u8, name: Label::from_bytes(self.name), problem }
    }

    /// The variable's name. Empty if the SPIR-V had none.
    pub fn name(&self) -> &'a str {
        str::from_utf8(self.name).unwrap_or_default()
    }
}

/// A kernel's name, workgroup and bindings.
#[derive(Clone, Copy)]
pub struct Interface<'a> {
    bytes: &'a [u8],
}

impl<'a> Interface<'a> {
    /// Reads the bytes that [`Interface::bytes`] gave. Other bytes give a meaningless but harmless result.
    pub const fn new(bytes: &'a [u8]) -> Self {
        Self { bytes }
    }

    /// The stored form, for a backend to keep.
    pub const fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The name of the entry point.
    pub fn name(&self) -> &'a str {
        str::from_utf8(self.text(self.bytes, 6).unwrap_or_default()).unwrap_or_default()
    }

    /// The name of the entry point, as errors carry it.
    pub fn label(&self) -> Label {
        Label::from_bytes(self.text(self.bytes, 6).unwrap_or_default())
    }

    /// Invocations along each axis of a workgroup.
    #[cfg_attr(feature = "std", inline)]
    pub fn workgroup_size(&self) -> [u32; 3] {
        [word(self.bytes, 0), word(self.bytes, 1), word(self.bytes, 2)]
    }

    /// Bytes of workgroup memory.
    pub fn workgroup_memory(&self) -> u32 {
        word(self.bytes, 3)
    }

    /// The bindings that the entry point uses, in the order of its arguments: by group, then by binding
    /// number, with the immediate block last. A binding's position here is its *slot*.
    #[cfg_attr(feature = "std", inline)]
    pub fn bindings(&self) -> impl ExactSizeIterator<Item = Binding<'a>> + Clone + use<'a> {
        self.records(word(self.bytes, 4))
    }

    /// Whether the kernel writes each of its bindings. It costs a small processor far less than decoding them does.
    #[doc(hidden)]
    #[inline(always)]
    pub fn writes(&self) -> impl Iterator<Item = bool> + use<'a> {
        let bytes = self.bytes;
        (0..word(bytes, 4) as usize).map_while(move |slot| {
            Some(
                Access::from_bits_retain(*bytes.get(HEADER + slot * RECORD + ACCESS)?)
                    .contains(Access::WRITE),
            )
        })
    }

    /// The declaration of this number, which is a binding's slot.
    #[cfg_attr(feature = "std", inline(always))]
    pub(crate) fn declaration(&self, index: usize) -> Binding<'a> {
        self.decode(index)
    }

    /// The bindings that are used, then those that are only declared.
    pub fn declarations(&self) -> impl ExactSizeIterator<Item = Binding<'a>> + Clone + use<'a> {
        self.records(word(self.bytes, 5))
    }

    #[cfg_attr(feature = "std", inline)]
    fn records(&self, count: u32) -> impl ExactSizeIterator<Item = Binding<'a>> + Clone + use<'a> {
        let this = *self;
        // This bounds the walk over bytes that are no interface, and takes no division.
        let most = self.bytes.len() >> RECORD.ilog2();
        (0..most.min(count as usize)).map(move |index| this.decode(index))
    }

    // Inlined, it reads only the fields that its caller wants.
    #[cfg_attr(feature = "std", inline(always))]
    fn decode(&self, index: usize) -> Binding<'a> {
        let record = self.bytes.get(HEADER + index * RECORD..).unwrap_or_default();
        let [kind, access, element, _] = word(record, 4).to_le_bytes();
        Binding {
            name: self.text(record, 5).unwrap_or_default(),
            group: word(record, 0),
            binding: word(record, 1),
            min_size: word(record, 2),
            stride: word(record, 3),
            kind: match kind {
                0 => BindingKind::Storage,
                1 => BindingKind::Uniform,
                _ => BindingKind::Immediate,
            },
            access: Access::from_bits_truncate(access),
            element: ELEMENTS.get(usize::from(element).wrapping_sub(1)).copied(),
            #[cfg(feature = "textures")]
            role: super::Role::decode(((word(record, 4) >> 16) as u16).to_le_bytes()),
        }
    }

    /// The text whose offset and length are the words of `record` at `index`.
    #[cfg_attr(feature = "std", inline)]
    fn text(&self, record: &[u8], index: usize) -> Option<&'a [u8]> {
        self.bytes.get(word(record, index) as usize..)?.get(..word(record, index + 1) as usize)
    }

    pub(super) fn is_well_formed(&self) -> bool {
        let (used, declared) = (word(self.bytes, 4), word(self.bytes, 5));
        let sound = |(slot, binding): (u32, Binding<'_>)| {
            let read_only = binding.access == Access::READ;
            binding.min_size != 0
                && match binding.kind {
                    BindingKind::Storage => !binding.access.is_empty(),
                    BindingKind::Uniform => read_only,
                    BindingKind::Immediate => read_only && slot + 1 == used,
                }
        };
        self.bytes.len() as u64 >= HEADER as u64 + u64::from(declared) * RECORD as u64
            && used <= declared
            && !self.workgroup_size().contains(&0)
            && (0..used).zip(self.bindings()).all(sound)
    }
}

impl fmt::Debug for Interface<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = fmt::from_fn(|f| f.debug_list().entries(self.bindings().map(|b| b.name())).finish());
        f.debug_struct("Interface")
            .field("name", &self.name())
            .field("workgroup_size", &self.workgroup_size())
            .field("bindings", &names)
            .finish_non_exhaustive()
    }
}
