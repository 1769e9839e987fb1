//! The line tables in a package's debug data.

use super::field;
use crate::package::FormKind;

/// The source line of each instruction of one form.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lines<'a>(pub &'a [u8]);

impl<'a> Lines<'a> {
    /// The table of the form `kind` among the chunks of a package's debug data. Empty if there is none.
    pub fn find(debug: &'a [u8], kind: FormKind) -> Self {
        Self(Self::body(debug, kind as u32))
    }

    /// The body of the chunk with this tag. Empty if there is none.
    pub(super) fn body(mut debug: &[u8], wanted: u32) -> &[u8] {
        while let Some((head, rest)) = debug.split_first_chunk::<8>() {
            let [tag, len] = [0, 4].map(|at| u32::from_le_bytes(field(head, at)));
            match rest.split_at_checked(len as usize) {
                Some((body, _)) if tag == wanted => return body,
                Some((_, after)) => debug = after,
                None => break,
            }
        }
        &[]
    }

    /// The chunk of debug data that holds these lines for the form `kind`.
    pub fn chunk(kind: FormKind, lines: impl ExactSizeIterator<Item = u32>) -> impl Iterator<Item = u8> {
        [kind as u32, lines.len() as u32 * 4].into_iter().chain(lines).flat_map(u32::to_le_bytes)
    }

    /// The line of an instruction, from 1; 0 if it is unknown.
    pub fn line(&self, instruction: usize) -> u32 {
        self.0.as_chunks().0.get(instruction).map_or(0, |line| u32::from_le_bytes(*line))
    }
}
