//! A flatbuffer's tables, checked against the file's bounds as they are read.
//!
//! Nothing needs to be aligned. Deployed files often are not, and the `flatbuffers` crate refuses those.

use std::marker::PhantomData;

use bytemuck::{Pod, pod_read_unaligned};

use crate::error::{Error, Result};

/// A table of any type. The default one has no fields.
#[derive(Clone, Copy, Default)]
pub(crate) struct Table<'a> {
    file: &'a [u8],
    at: usize,
    /// The offsets of its fields, by their ids.
    offsets: List<'a, u16>,
}

/// A vector of numbers, or a string.
#[derive(Clone, Copy, Default)]
pub(crate) struct List<'a, T> {
    pub(crate) bytes: &'a [u8],
    item: PhantomData<T>,
}

/// A vector of tables, each read when it is asked for.
#[derive(Clone, Copy)]
pub(crate) struct Tables<'a, T> {
    file: &'a [u8],
    at: usize,
    len: usize,
    item: PhantomData<T>,
}

/// A table of the schema, with its fields read.
pub(crate) trait Record<'a>: Sized {
    const NAME: &'static str;

    fn read(table: Table<'a>) -> Result<Self>;
}

/// What a table's field may hold.
pub(crate) trait Field<'a>: Sized {
    /// The field at this position. `None` if it leads outside the file, and an error if a table within it does.
    fn at(file: &'a [u8], at: usize) -> Option<Result<Self>>;
}

/// The table that a flatbuffer starts with.
pub(crate) fn root<'a, T: Record<'a>>(file: &'a [u8]) -> Result<T> {
    T::read(Table::behind(file, 0).ok_or_else(|| outside("root"))?)
}

impl<'a> Table<'a> {
    /// The table that the offset at `at` leads to.
    fn behind(file: &'a [u8], at: usize) -> Option<Self> {
        let at = follow(file, at)?;
        let to_vtable = (read::<i32>(file, at)? as isize).checked_neg()?;
        let vtable = file.get(at.checked_add_signed(to_vtable)?..)?;
        // It starts with its own size and the table's.
        let bytes = vtable.get(..read::<u16>(vtable, 0)?.into())?.get(4..).unwrap_or_default();
        Some(Self { file, at, offsets: List { bytes, item: PhantomData } })
    }

    /// The field with this id, if the table has it. `name` is for errors.
    pub(crate) fn get<T: Field<'a>>(&self, id: usize, name: &str) -> Result<Option<T>> {
        let Some(offset @ 1..) = self.offsets.get(id) else { return Ok(None) };
        T::at(self.file, self.at + usize::from(offset)).ok_or_else(|| outside(name))?.map(Some)
    }
}

impl<'a> Record<'a> for Table<'a> {
    const NAME: &'static str = "table";

    fn read(table: Self) -> Result<Self> {
        Ok(table)
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Field<'_> for $type {
            fn at(file: &[u8], at: usize) -> Option<Result<Self>> {
                read(file, at).map(Ok)
            }
        }
    )*};
}

numbers!(i8, u8, i32, u32, i64, u64, f32);

impl Field<'_> for bool {
    fn at(file: &[u8], at: usize) -> Option<Result<Self>> {
        Some(Ok(*file.get(at)? != 0))
    }
}

impl<'a, T: Record<'a>> Field<'a> for Option<T> {
    fn at(file: &'a [u8], at: usize) -> Option<Result<Self>> {
        Some(T::read(Table::behind(file, at)?).map(Some))
    }
}

impl<'a, T> Field<'a> for List<'a, T> {
    fn at(file: &'a [u8], at: usize) -> Option<Result<Self>> {
        Some(Ok(Self { bytes: vector(file, at, size_of::<T>())?.1, item: PhantomData }))
    }
}

impl<'a, T> Field<'a> for Tables<'a, T> {
    fn at(file: &'a [u8], at: usize) -> Option<Result<Self>> {
        let (at, offsets) = vector(file, at, 4)?;
        Some(Ok(Self { file, at, len: offsets.len() / 4, item: PhantomData }))
    }
}

impl<'a, T: Pod> List<'a, T> {
    pub(crate) fn len(&self) -> usize {
        self.bytes.len() / size_of::<T>()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub(crate) fn get(&self, index: usize) -> Option<T> {
        read(self.bytes, index.checked_mul(size_of::<T>())?)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = T> + use<'a, T> {
        self.bytes.chunks_exact(size_of::<T>()).map(pod_read_unaligned)
    }
}

impl List<'_, u8> {
    /// A name from the file, kept short and free of what a terminal would obey.
    pub(crate) fn name(&self) -> String {
        const MAX_BYTES: usize = 200;
        String::from_utf8_lossy(&self.bytes[..self.len().min(MAX_BYTES)]).escape_debug().to_string()
    }
}

impl<T> Default for Tables<'_, T> {
    fn default() -> Self {
        Self { file: &[], at: 0, len: 0, item: PhantomData }
    }
}

impl<'a, T: Record<'a>> Tables<'a, T> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn get(&self, index: usize) -> Result<T> {
        if index >= self.len {
            return Err(Error::Damaged(format!("it needs {} {index}, but has {}", T::NAME, self.len)));
        }
        let table = Table::behind(self.file, self.at + 4 * index);
        T::read(table.ok_or_else(|| outside(&format!("{} {index}", T::NAME)))?)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Result<T>> {
        (0..self.len).map(|index| self.get(index))
    }
}

fn read<T: Pod>(bytes: &[u8], at: usize) -> Option<T> {
    Some(pod_read_unaligned(bytes.get(at..)?.get(..size_of::<T>())?))
}

/// The position that the offset at `at` leads to.
fn follow(file: &[u8], at: usize) -> Option<usize> {
    at.checked_add(read::<u32>(file, at)? as usize).filter(|&to| to < file.len())
}

/// The position and the bytes of a vector's items, which take `size` bytes each.
fn vector(file: &[u8], at: usize, size: usize) -> Option<(usize, &[u8])> {
    let at = follow(file, at)?;
    let len = (read::<u32>(file, at)? as usize).checked_mul(size)?;
    Some((at + 4, file.get(at + 4..)?.get(..len)?))
}

fn outside(name: &str) -> Error {
    Error::Damaged(format!("cannot read its {name}: an offset or a length leads outside the file"))
}
