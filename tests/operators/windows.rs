//! Cases for pooling and resizing.

use crate::rig::*;

family!(cases);

fn cases(_all: &mut Cases) {}
