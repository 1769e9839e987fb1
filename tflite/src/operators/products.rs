//! Matrix products and convolutions.

use super::*;

pub(super) const OPERATORS: &[Entry] = &[];

pub(super) const CUSTOM: &[CustomEntry] = &[];
