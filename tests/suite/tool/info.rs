//! `wgquant info`, and the flags of every GPU command.

use super::{fails, succeeds, wgquant};

/// The report on the adapter in use, with single spaces between its words.
fn in_use(flags: &[&str]) -> String {
    let report = succeeds(wgquant(["info"]).args(flags));
    assert!(report.starts_with("Adapter: "), "{report}");
    report.split_once("In use:").unwrap().1.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn portable_means_no_features_and_default_limits() {
    let report = in_use(&["--portable"]);
    for line in ["tier portable", "features none", "workgroup memory 16.00 KiB"] {
        assert!(report.contains(line), "{report}");
    }
}

#[test]
fn the_sku_and_the_tier_can_be_named() {
    let report = in_use(&["--sku", "apple m2 ultra", "--tier", "PORTABLE"]);
    for line in
        ["tier portable", "SKU m2_ultra", "Apple family 8", "vendor apple", "native dot4 no"]
    {
        assert!(report.contains(line), "{report}");
    }
}

#[test]
fn without_an_adapter_the_error_says_how_to_get_one() {
    let message = fails(wgquant(["info"]).env("WGPU_ADAPTER_NAME", "no such adapter"));
    assert!(message.contains("mesa-vulkan-drivers"), "{message}");
}
