//! Tests a result against the CPU reference, as a project's own test would.

use wgquant::{AttentionCase, AttentionDesc, Context, Format, Options, compare, cpu};

fn main() -> wgquant::Result<()> {
    let context = Context::open_blocking(&Options::default())?;
    let case = AttentionCase::sample(&AttentionDesc::new(8, 2, 64, 500, Format::Q8_0), 1)?;
    let expected = cpu::attention(&case.desc, &case.data())?.values;
    let mut found = context.attention_blocking(&case.desc, &case.data())?.values;

    // `within` holds the whole and every row of 64 to the tolerance. A NaN never passes.
    let comparison = compare(&found, &expected, 64)?;
    assert!(comparison.within(1e-5), "{comparison}");
    println!("As computed:    {comparison}");

    found[5 * 64] += 0.1;
    let comparison = compare(&found, &expected, 64)?;
    assert!(!comparison.within(1e-5) && comparison.worst_row == 5);
    println!("With one fault: {comparison}");
    Ok(())
}
