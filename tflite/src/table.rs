//! A flatbuffer's table whose fields are verified as they are read, so that no schema has to be generated.
#![allow(unsafe_code, reason = "the flatbuffers crate reads only through unsafe calls")]

use flatbuffers::{
    Follow, ForwardsUOffset, InvalidFlatbuffer, Vector, Verifiable, Verifier, VerifierOptions,
};

use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct Table<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Follow<'a> for Table<'a> {
    type Inner = Self;

    unsafe fn follow(bytes: &'a [u8], at: usize) -> Self {
        Self { bytes, at }
    }
}

/// A `Table` is only a position until a field is asked for.
impl Verifiable for Table<'_> {
    fn run_verifier(_: &mut Verifier<'_, '_>, _: usize) -> std::result::Result<(), InvalidFlatbuffer> {
        Ok(())
    }
}

impl<'a> Table<'a> {
    pub(crate) fn root(bytes: &'a [u8]) -> Result<Self> {
        flatbuffers::root::<Self>(bytes).map_err(|error| damaged("root", &error))
    }

    /// The field that the schema declares in this position. `name` is for errors.
    pub(crate) fn get<T: Follow<'a> + Verifiable + 'a>(
        &self,
        field: u16,
        name: &str,
    ) -> Result<Option<T::Inner>> {
        let (options, slot) = (VerifierOptions::default(), flatbuffers::field_index_to_field_offset(field));
        (Verifier::new(&options, self.bytes).visit_table(self.at))
            .and_then(|table| table.visit_field::<T>("", slot, false))
            .map_err(|error| damaged(name, &error))?;
        // SAFETY: the table and this field, as a `T`, have just been verified.
        Ok(unsafe { flatbuffers::Table::new(self.bytes, self.at).get::<T>(slot, None) })
    }

    /// A number whose default is zero.
    pub(crate) fn number<T: Follow<'a, Inner = T> + Verifiable + Default + 'a>(
        &self,
        field: u16,
        name: &str,
    ) -> Result<T> {
        Ok(self.get::<T>(field, name)?.unwrap_or_default())
    }

    pub(crate) fn table(&self, field: u16, name: &str) -> Result<Option<Self>> {
        self.get::<ForwardsUOffset<Self>>(field, name)
    }

    /// A vector, which is empty if it is missing.
    pub(crate) fn list<T: Follow<'a> + 'a>(&self, field: u16, name: &str) -> Result<Vector<'a, T>>
    where
        Vector<'a, T>: Verifiable,
    {
        Ok(self.get::<ForwardsUOffset<Vector<'a, T>>>(field, name)?.unwrap_or_default())
    }

    pub(crate) fn tables(&self, field: u16, name: &str) -> Result<Vector<'a, ForwardsUOffset<Self>>> {
        self.list(field, name)
    }
}

fn damaged(name: &str, error: &InvalidFlatbuffer) -> Error {
    let text = error.to_string();
    Error::Damaged(format!("cannot read its {name}: {}", text.lines().next().unwrap_or_default()))
}
