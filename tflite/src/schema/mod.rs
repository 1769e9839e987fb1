//! The tables and enums of the `.tflite` format. `generate.py` prints their facts, and the macros here make types of them.
#![allow(dead_code, reason = "the whole schema is generated")]
#![allow(non_upper_case_globals, clippy::upper_case_acronyms, reason = "the names are the schema's")]

use std::fmt;

use crate::error::Result;
use crate::table::{Field, List, Record, Table, Tables};

/// A number with names for its known values. It prints as that name.
macro_rules! enumeration {
    ($name:ident($width:ty): $($variant:ident = $value:literal),*) => {
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub(crate) struct $name(pub(crate) $width);

        impl $name {
            $(pub(crate) const $variant: Self = Self($value);)*

            pub(crate) fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($value => Some(stringify!($variant)),)*
                    _ => None,
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self.name() {
                    Some(name) => f.write_str(name),
                    None => write!(f, "number {}", self.0),
                }
            }
        }

        impl Field<'_> for $name {
            fn at(file: &[u8], at: usize) -> Option<Result<Self>> {
                Some(<$width>::at(file, at)?.map(Self))
            }
        }
    };
}

/// A struct for each table, from each field's id, name, type and default.
macro_rules! tables {
    ($($name:ident $(<$life:lifetime>)? { $($id:literal $field:ident: $type:ty $(= $default:expr)?),* })*) => {$(
        #[derive(Clone, Copy)]
        pub(crate) struct $name $(<$life>)? {
            $(pub(crate) $field: $type,)*
        }

        impl<'a> Record<'a> for $name $(<$life>)? {
            const NAME: &'static str = stringify!($name);

            fn read(_table: Table<'a>) -> Result<Self> {
                Ok(Self {$(
                    $field: _table.get($id, Self::NAME)?$(.or(Some($default)))?.unwrap_or_default(),
                )*})
            }
        }
    )*};
}

include!("model.rs");

/// The schema of what a model says about its inputs and outputs.
pub(crate) mod metadata {
    use super::{Field, List, Record, Result, Table, Tables, fmt};

    include!("metadata.rs");
}
