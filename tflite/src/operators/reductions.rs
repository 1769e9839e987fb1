//! Reductions along axes.

use super::*;

pub(super) const OPERATORS: &[Entry] = &[];
