//! A flatbuffer's tables, checked against the file's bounds as they are read, so that no schema has to be generated.
//!
//! Nothing needs to be aligned. Deployed files often are not, and the `flatbuffers` crate refuses those.

use std::marker::PhantomData;

use bytemuck::{Pod, pod_read_unaligned};

use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct Table<'a> {
    file: &'a [u8],
    at: usize,
}

/// A vector of numbers.
#[derive(Clone, Copy, Default)]
pub(crate) struct List<'a, T> {
    pub(crate) bytes: &'a [u8],
    item: PhantomData<T>,
}

/// A vector of tables.
#[derive(Clone, Copy)]
pub(crate) struct Tables<'a> {
    file: &'a [u8],
    at: usize,
    len: usize,
}

impl<'a> Table<'a> {
    pub(crate) fn root(file: &'a [u8]) -> Result<Self> {
        follow(file, 0).map(|at| Self { file, at }).ok_or_else(|| outside("root"))
    }

    /// The number that the schema declares in this position. `name` is for errors.
    pub(crate) fn get<T: Pod>(&self, field: u16, name: &str) -> Result<Option<T>> {
        self.field(field, name, |at| read(self.file, at))
    }

    /// A number whose default is zero.
    pub(crate) fn number<T: Pod>(&self, field: u16, name: &str) -> Result<T> {
        Ok(self.get(field, name)?.unwrap_or(T::zeroed()))
    }

    pub(crate) fn table(&self, field: u16, name: &str) -> Result<Option<Self>> {
        self.field(field, name, |at| Some(Self { file: self.file, at: follow(self.file, at)? }))
    }

    /// A vector, which is empty if it is missing.
    pub(crate) fn list<T: Pod>(&self, field: u16, name: &str) -> Result<List<'a, T>> {
        Ok(List { bytes: self.vector(field, name, size_of::<T>())?.1, item: PhantomData })
    }

    pub(crate) fn tables(&self, field: u16, name: &str) -> Result<Tables<'a>> {
        let (at, offsets) = self.vector(field, name, 4)?;
        Ok(Tables { file: self.file, at, len: offsets.len() / 4 })
    }

    /// The position and the bytes of a vector's items, which take `size` bytes each.
    fn vector(&self, field: u16, name: &str, size: usize) -> Result<(usize, &'a [u8])> {
        let items = self.field(field, name, |at| {
            let at = follow(self.file, at)?;
            let len = (read::<u32>(self.file, at)? as usize).checked_mul(size)?;
            Some((at + 4, self.file.get(at + 4..)?.get(..len)?))
        });
        Ok(items?.unwrap_or_default())
    }

    /// What `take` finds at a field's position, if the table has that field.
    fn field<T>(&self, field: u16, name: &str, take: impl FnOnce(usize) -> Option<T>) -> Result<Option<T>> {
        let found = || {
            let to_vtable = (read::<i32>(self.file, self.at)? as isize).checked_neg()?;
            let vtable = self.file.get(self.at.checked_add_signed(to_vtable)?..)?;
            let vtable = vtable.get(..read::<u16>(vtable, 0)?.into())?;
            match read::<u16>(vtable, 4 + 2 * usize::from(field)) {
                None | Some(0) => Some(None),
                Some(offset) => take(self.at + usize::from(offset)).map(Some),
            }
        };
        found().ok_or_else(|| outside(name))
    }
}

impl<'a, T: Pod> List<'a, T> {
    pub(crate) fn len(&self) -> usize {
        self.bytes.len() / size_of::<T>()
    }

    pub(crate) fn get(&self, index: usize) -> Option<T> {
        read(self.bytes, index.checked_mul(size_of::<T>())?)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = T> + use<'a, T> {
        self.bytes.chunks_exact(size_of::<T>()).map(pod_read_unaligned)
    }
}

impl<'a> Tables<'a> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// `what` is for errors.
    pub(crate) fn get(&self, index: usize, what: &str) -> Result<Table<'a>> {
        if index >= self.len {
            return Err(Error::Damaged(format!("it needs {what} {index}, but has {}", self.len)));
        }
        let at = follow(self.file, self.at + 4 * index).ok_or_else(|| outside(&format!("{what} {index}")))?;
        Ok(Table { file: self.file, at })
    }
}

fn read<T: Pod>(bytes: &[u8], at: usize) -> Option<T> {
    Some(pod_read_unaligned(bytes.get(at..)?.get(..size_of::<T>())?))
}

/// The position that the offset at `at` leads to.
fn follow(file: &[u8], at: usize) -> Option<usize> {
    at.checked_add(read::<u32>(file, at)? as usize).filter(|&to| to < file.len())
}

fn outside(name: &str) -> Error {
    Error::Damaged(format!("cannot read its {name}: an offset or a length leads outside the file"))
}
