//! Arithmetic, comparisons and conversions.

use super::*;

pub(super) const OPERATORS: &[Entry] = &[];
