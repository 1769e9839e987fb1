//! Cases for reductions along axes.

use crate::rig::*;

family!(cases);

fn cases(_all: &mut Cases) {}
