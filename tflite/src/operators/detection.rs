//! The operators that pick detections.

use super::*;

pub(super) const OPERATORS: &[Entry] = &[];

pub(super) const CUSTOM: &[CustomEntry] = &[];
