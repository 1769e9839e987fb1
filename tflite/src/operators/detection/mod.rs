//! The operators that pick detections. Among equal scores, the first comes first.

mod post_process;
mod suppression;
mod top_k;

use kernlet_graph::{Graph, Reduction};

use super::*;

pub(super) const OPERATORS: &[Entry] = &[
    (Code::NON_MAX_SUPPRESSION_V4, |op| suppression::convert(op, false)),
    (Code::NON_MAX_SUPPRESSION_V5, |op| suppression::convert(op, true)),
    (Code::TOPK_V2, top_k::convert),
];

pub(super) const CUSTOM: &[CustomEntry] = &[("TFLite_Detection_PostProcess", post_process::convert)];
