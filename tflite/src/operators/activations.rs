//! Activation functions.

use super::*;

pub(super) const OPERATORS: &[Entry] = &[];
