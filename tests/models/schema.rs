//! The facts of the `.tflite` schema, for writing its tables by the names of their fields.
#![allow(non_snake_case, non_upper_case_globals, reason = "the names are the schema's")]

use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset};

macro_rules! enumeration {
    ($name:ident($width:ty): $($variant:ident = $value:literal),*) => {
        pub(crate) mod $name {
            $(pub(crate) const $variant: $width = $value;)*
            pub(crate) const NAMES: &[(&str, $width)] = &[$((stringify!($variant), $value)),*];
        }
    };
}

macro_rules! tables {
    ($($name:ident $(<$life:lifetime>)? { $($id:literal $field:ident: $type:ty $(= $default:expr)?),* })*) => {
        pub(super) const TABLES: &[(&str, &[Slot])] =
            &[$((stringify!($name), &[$((stringify!($field), $id, stringify!($type))),*])),*];
    };
}

/// A field's name, id and type.
pub(super) type Slot = (&'static str, u16, &'static str);

include!("../../tflite/src/schema/model.rs");

pub(crate) mod metadata {
    use super::Slot;

    include!("../../tflite/src/schema/metadata.rs");
}

/// A [`Table`], which must be in scope, such as `table!(Conv2DOptions { padding: Padding::SAME, stride_w: 2 })`.
macro_rules! table {
    ($name:ident { $($field:ident: $value:expr),* $(,)? }) => {
        Table::new(stringify!($name))$(.with(stringify!($field), $value))*
    };
}

pub(crate) use table;

#[derive(Clone, Debug, Default)]
pub(crate) struct Table {
    pub(crate) name: &'static str,
    /// By their ids.
    pub(crate) fields: Vec<(u16, Field)>,
}

#[derive(Clone, Debug)]
pub(crate) enum Field {
    /// Its first byte serves where the schema has a byte.
    Word(i32),
    Float(f32),
    /// `len` items, whose bytes start `skew` before a multiple of 8. TFLite Micro reads constants in place.
    Vector {
        bytes: Vec<u8>,
        len: usize,
        skew: usize,
    },
    Table(Table),
    Tables(Vec<Table>),
}

impl Table {
    pub(crate) fn new(name: &'static str) -> Self {
        Self { name, fields: Vec::new() }
    }

    pub(crate) fn with(mut self, field: &str, value: impl Into<Field>) -> Self {
        let (name, value) = (self.name, value.into());
        let slots =
            TABLES.iter().chain(metadata::TABLES).filter(|table| table.0 == name).flat_map(|table| table.1);
        let mut slots =
            slots.filter(|slot| slot.0.trim_start_matches("r#") == field.trim_start_matches("r#"));
        let &(_, id, kind) = slots.next().unwrap_or_else(|| panic!("{name} has no field {field}"));
        assert_eq!(kind == "f32", matches!(value, Field::Float(_)), "{field} is {kind}");
        self.fields.retain(|old| old.0 != id);
        self.fields.push((id, value));
        self
    }

    /// Adds the fields of another.
    pub(crate) fn and(mut self, other: &Self) -> Self {
        self.fields.retain(|old| other.fields.iter().all(|new| new.0 != old.0));
        self.fields.extend_from_slice(&other.fields);
        self
    }

    /// The flatbuffer with this root.
    pub(crate) fn finish(&self, mark: &str) -> Vec<u8> {
        let mut out = FlatBufferBuilder::new();
        let root = self.write(&mut out);
        out.finish(root, Some(mark));
        out.finished_data().to_vec()
    }

    fn write(&self, out: &mut FlatBufferBuilder<'_>) -> WIPOffset<UnionWIPOffset> {
        let offsets: Vec<_> = self.fields.iter().map(|field| field.1.write(out)).collect();
        let start = out.start_table();
        for ((id, field), offset) in self.fields.iter().zip(offsets) {
            let slot = flatbuffers::field_index_to_field_offset(*id);
            match field {
                Field::Word(word) => out.push_slot_always(slot, *word),
                Field::Float(float) => out.push_slot_always(slot, *float),
                _ => out.push_slot_always(slot, offset.unwrap()),
            }
        }
        out.end_table(start).as_union_value()
    }
}

impl Field {
    /// Writes what lies outside its table.
    fn write(&self, out: &mut FlatBufferBuilder<'_>) -> Option<WIPOffset<UnionWIPOffset>> {
        match self {
            Self::Word(_) | Self::Float(_) => None,
            Self::Table(table) => Some(table.write(out)),
            Self::Tables(tables) => {
                let offsets: Vec<_> = tables.iter().map(|table| table.write(out)).collect();
                Some(out.create_vector(&offsets).as_union_value())
            }
            Self::Vector { bytes, len, skew } => {
                // This also ends a string.
                out.push(0u64);
                (bytes.len()..bytes.len().next_multiple_of(8) + skew).for_each(|_| _ = out.push(0u8));
                // The builder would align the length, so it goes in as bytes, and the last of them marks the vector.
                let all = [&(*len as u32).to_le_bytes(), &bytes[..]].concat();
                all.iter().rev().map(|&byte| out.push(byte).as_union_value()).reduce(|_, last| last)
            }
        }
    }
}

macro_rules! conversions {
    ($($type:ty: |$value:ident| $field:expr;)*) => {$(
        impl From<$type> for Field {
            fn from($value: $type) -> Self {
                $field
            }
        }
    )*};
}

conversions! {
    bool: |value| Self::Word(value.into());
    i8: |value| Self::Word(value.into());
    u8: |value| Self::Word(value.into());
    i32: |value| Self::Word(value);
    usize: |value| Self::Word(value as i32);
    f32: |value| Self::Float(value);
    f64: |value| Self::Float(value as f32);
    &str: |text| text.as_bytes().into();
    &[u8]: |items| vector(items, |item| [item]);
    &[u16]: |items| vector(items, u16::to_le_bytes);
    &[i32]: |items| vector(items, i32::to_le_bytes);
    &[f32]: |items| vector(items, f32::to_le_bytes);
    Table: |table| Self::Table(table);
    Vec<Table>: |tables| Self::Tables(tables);
}

fn vector<T: Copy, const N: usize>(items: &[T], bytes: fn(T) -> [u8; N]) -> Field {
    Field::Vector { bytes: items.iter().copied().flat_map(bytes).collect(), len: items.len(), skew: 0 }
}
