//! Cases for matrix products and convolutions.

use crate::rig::*;

family!(cases);

fn cases(_all: &mut Cases) {}
