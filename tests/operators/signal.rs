//! Cases for the operators on signals.

use crate::rig::*;

family!(cases);

fn cases(_all: &mut Cases) {}
