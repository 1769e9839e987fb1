//! Cases for activation functions.

use crate::rig::*;

family!(cases);

fn cases(_all: &mut Cases) {}
