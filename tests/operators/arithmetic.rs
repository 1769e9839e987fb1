//! Cases for arithmetic, comparisons and conversions.

use crate::rig::*;

family!(cases);

fn cases(_all: &mut Cases) {}
