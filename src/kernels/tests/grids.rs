//! Knobs reach the dispatches, which a right result alone does not show.

use super::open;
use crate::{Attention, AttentionCase, AttentionDesc, Context, Format, PlanOptions, Tier};

/// The grid of each dispatch of one call with five queries, and four heads over two.
fn grids(context: &Context, knobs: &str) -> Vec<[u32; 3]> {
    let desc = AttentionDesc { queries: 5, ..AttentionDesc::new(4, 2, 64, 1000, Format::Q8_0) };
    let options = PlanOptions { knobs: knobs.parse().unwrap(), ..PlanOptions::default() };
    let plan = Attention::plan_with(context, &desc, &options).unwrap();
    let buffers = plan.upload(&AttentionCase::sample(&desc, 1).unwrap().data()).unwrap();
    let mut grids = Vec::new();
    plan.bind(&buffers).unwrap().visit(desc.keys, |_, _, grid| grids.push(grid)).unwrap();
    grids
}

#[test]
fn q_sets_the_number_of_row_groups() {
    let context = open(Tier::Subgroups);
    let row_groups = |q| grids(&context, &format!("q={q} ne=4 heads=1"))[0][0];
    assert_eq!([1, 2, 4].map(row_groups), [5 * 2, 3 * 2, 2 * 2]);
}

#[test]
fn mergers_save_the_second_dispatch_where_workgroups_may_wait() {
    let context = open(Tier::Matrices);
    let dispatches =
        |mergers| grids(&context, &format!("tile=32 workgroups=64 mergers={mergers}")).len();
    assert_eq!(dispatches(0), 2);
    if context.capabilities().workgroups_wait {
        assert_eq!(dispatches(8), 1);
    }
}
