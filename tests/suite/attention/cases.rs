//! The golden cases.

use std::path::PathBuf;

use wgquant::gguf::Model;
use wgquant::tuning::AppleSku;
use wgquant::{AttentionCase, Options, compare};

use super::{TOLERANCE, for_each, reference};
use crate::support::{device, sweep};

fn paths() -> Vec<PathBuf> {
    let mut paths: Vec<_> = std::fs::read_dir("tests/data/attention")
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert_eq!(paths.len(), 32);
    paths.sort();
    paths
}

fn for_each_case(
    paths: impl IntoIterator<Item = PathBuf, IntoIter: Send>,
    attend: impl Fn(&AttentionCase) -> Vec<f32> + Sync,
    tolerance: f64,
) {
    for_each(paths, |path| {
        let case = AttentionCase::read(&Model::open(&path).unwrap()).unwrap();
        let comparison =
            compare(&attend(&case), case.expected.as_ref().unwrap(), case.desc.dv as usize)
                .unwrap();
        assert!(comparison.within(tolerance), "{}: {comparison}", path.display());
    });
}

#[test]
fn the_reference_gives_every_expected_output() {
    for_each_case(paths(), |case| reference(case).values, 1e-13);
}

#[test]
fn every_tier_gives_every_expected_output() {
    for context in device::all_tiers() {
        println!("{context:?}");
        for_each_case(
            sweep(6, paths()),
            |case| context.attention_blocking(&case.desc, &case.data()).unwrap().values,
            TOLERANCE,
        );
    }
}

#[test]
fn an_apple_skus_configurations_give_every_expected_output() {
    let context = device::open(&Options { sku: Some(AppleSku::M4Max), ..Options::default() });
    for_each_case(
        sweep(9, paths()),
        |case| context.attention_blocking(&case.desc, &case.data()).unwrap().values,
        TOLERANCE,
    );
}
