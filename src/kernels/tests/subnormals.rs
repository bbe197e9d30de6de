//! The kernels for a device that flushes f16's subnormals, which read codes in another way.

use super::coverage::sweep;
use super::open;
use crate::{
    Attention, AttentionCase, AttentionDesc, Capabilities, Format, MatmulDesc, PlanOptions, Tier,
    compare, cpu, sample,
};

#[test]
fn products_and_attention_are_right_without_subnormals() {
    let cases = [
        (Tier::Portable, Format::Q4_0),
        (Tier::Portable, Format::Q8_0),
        (Tier::Matrices, Format::Q5_1),
    ];
    for (tier, format) in sweep(3, cases) {
        let real = open(tier);
        let context = real
            .posing_as(Capabilities { keeps_f16_subnormals: false, ..real.capabilities().clone() });
        let assert_close = |operation: &str, found: &[f32], expected: &[f32], row_len: u32| {
            let comparison = compare(found, expected, row_len as usize).unwrap();
            assert!(comparison.within(1e-5), "{operation}, {format}, {context:?}: {comparison}");
        };

        // With fewer rows, matmul would leave these tokens to matvec.
        let (rows, columns, tokens) =
            (if real.capabilities().software { 131 } else { 4301 }, 96, 300);
        let weights = sample::blocks(format, 1, (rows * columns).into()).unwrap();
        let x = sample::normal(2, (tokens * columns) as usize, 1.0);
        let desc = MatmulDesc::new(format, rows, columns, tokens);
        let expected = cpu::matmul(&desc, &weights, &x, &[]).unwrap();
        let found = context.matmul_blocking(&desc, &weights, &x, &[]).unwrap();
        assert_close("matmul", &found, &expected, rows);
        let first = &x[..columns as usize];
        let found = context.matvec_blocking(format, &weights, rows, columns, first).unwrap();
        assert_close("matvec", &found, &expected[..rows as usize], rows);

        let case = AttentionCase::sample(&AttentionDesc::new(2, 2, 64, 300, format), 1).unwrap();
        let options = PlanOptions { knobs: "kernel=vec".parse().unwrap(), min_keys: 0 };
        let plan = Attention::plan_with(&context, &case.desc, &options).unwrap();
        let expected = cpu::attention(&case.desc, &case.data()).unwrap().values;
        assert_close("attention", &plan.run_blocking(&case.data()).unwrap().values, &expected, 64);
    }
}
