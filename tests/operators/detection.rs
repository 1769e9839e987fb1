//! Cases for the operators that pick detections.

use crate::rig::*;

family!(cases);

fn cases(_all: &mut Cases) {}
