//! The dispatch that merges the splits of one attention call.

use super::kernel::{AT_ONCE, BoundMergePart, Params, Shape, Target};
use crate::ops::attention::cuts::{self, HEADS, Part, QUERIES};
use crate::ops::attention::scratch::Scratch;
use crate::{AttentionDesc, Context, Result};

/// The merge of up to `partials` results for the rows of `part`. It is recorded with their number.
pub(in crate::ops::attention) fn of_splits(
    context: &Context,
    desc: &AttentionDesc,
    part: &Part,
    partials: u32,
    scratch: &Scratch,
    target: Target<'_>,
) -> Result<BoundMergePart> {
    let capabilities = context.capabilities();
    let quads = cuts::rows(part) * u64::from(desc.dv / 4);
    let most_lanes =
        capabilities.max_workgroups() * u64::from(Shape::threads(capabilities)) / quads;
    let lanes =
        partials.div_ceil(AT_ONCE).next_power_of_two().min(1 << most_lanes.clamp(1, 32).ilog2());
    let packed =
        part[HEADS].len() == desc.heads as usize && part[QUERIES].len() == desc.queries as usize;
    let shape = Shape {
        pair: false,
        lanes,
        quads: desc.dv / 4,
        packed,
        sinks: desc.sinks,
        lse: desc.log_sum_exp,
    };
    let shader = shape.shader(capabilities);
    let params = Params {
        query_rows: desc.heads,
        sequence_rows: desc.heads.wrapping_mul(desc.queries),
        rows: cuts::rows(part) as u32,
        heads: part[HEADS].len() as u32,
        queries: part[QUERIES].len() as u32,
        first_head: part[HEADS].start,
        sink_heads: desc.heads,
        ..Params::default()
    };
    shape.bind(context, &context.compile(&shader)?, params, target, &[&scratch.out, &scratch.lse])
}
