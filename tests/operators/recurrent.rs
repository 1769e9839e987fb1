//! Cases for recurrent layers.

use crate::rig::*;

family!(cases);

fn cases(_all: &mut Cases) {}
