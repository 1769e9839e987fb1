//! Borrows what C points to. For each function, the pointer is null or valid for as long as the borrow is used.

use std::ffi::{CStr, c_char};

use anyhow::{Context, Result, ensure};

fn check<T>(start: *const T, len: usize, what: &str) -> Result<()> {
    ensure!(!start.is_null(), "{what} is a null pointer");
    ensure!(start.is_aligned(), "{what} is a misaligned pointer");
    ensure!(len <= isize::MAX as usize / size_of::<T>(), "{what} cannot have a length of {len}");
    Ok(())
}

pub(crate) unsafe fn slice<'a, T>(start: *const T, len: usize, what: &str) -> Result<&'a [T]> {
    if len == 0 {
        return Ok(&[]);
    }
    // SAFETY: the caller's promise.
    check(start, len, what).map(|()| unsafe { std::slice::from_raw_parts(start, len) })
}

pub(crate) unsafe fn slice_mut<'a, T>(start: *mut T, len: usize, what: &str) -> Result<&'a mut [T]> {
    if len == 0 {
        return Ok(&mut []);
    }
    // SAFETY: the caller's promise.
    check(start, len, what).map(|()| unsafe { std::slice::from_raw_parts_mut(start, len) })
}

pub(crate) unsafe fn optional_text<'a>(start: *const c_char, what: &str) -> Result<Option<&'a str>> {
    // SAFETY: the caller's promise.
    let text = (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }.to_str());
    text.transpose().with_context(|| format!("{what} is not UTF-8"))
}

pub(crate) unsafe fn text<'a>(start: *const c_char, what: &str) -> Result<&'a str> {
    // SAFETY: the caller's promise.
    unsafe { optional_text(start, what) }?.with_context(|| format!("{what} is a null pointer"))
}

/// Writes as many whole characters as fit before a final zero.
pub(crate) fn copy_text(text: &str, to: &mut [c_char]) {
    let len = text.floor_char_boundary(to.len().saturating_sub(1));
    to.iter_mut().zip(text[..len].bytes().chain([0])).for_each(|(to, byte)| *to = byte as c_char);
}
