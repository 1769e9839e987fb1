//! The operators on signals.

use super::*;

pub(super) const OPERATORS: &[Entry] = &[];

pub(super) const CUSTOM: &[CustomEntry] = &[];
