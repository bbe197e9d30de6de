//! `wgquant check`, which also runs when no command is given.

use serde_json::Value;
use wgquant::{Format, Options, measure, wgpu};

use super::{fails, succeeds, wgquant};
use crate::support::device;

#[test]
fn without_a_command_every_operation_is_checked() {
    let table = succeeds(&mut wgquant(["--portable", "--sku", "Apple M2 Ultra"]));
    let rows = |start: &str| table.lines().filter(|line| line.starts_with(start)).count();
    assert_eq!(rows("ok   dequantize"), Format::ALL.len(), "{table}");
    assert_eq!(rows("ok   quantize"), Format::CACHE.len(), "{table}");
    assert_eq!(rows("ok   matmul"), 2, "{table}");
    for words in
        ["SKU      m2_ultra", "Tier     portable", "ok   matvec", "Apple table", "checks passed"]
    {
        assert!(table.contains(words), "{table}");
    }
}

#[test]
fn the_json_report_describes_the_device_and_each_result() {
    let report: Value = serde_json::from_str(&succeeds(&mut wgquant(["check", "--json"]))).unwrap();
    assert_eq!(report["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(report["passed"], true);
    for field in ["os", "adapters/0/features/0", "device/sku", "device/family", "device/tier"] {
        assert!(
            report.pointer(&format!("/{field}")).is_some_and(|value| !value.is_null()),
            "{field}"
        );
    }
    assert!(report["device"]["adapter"]["limits"]["max_buffer_size"].is_u64());
    assert_eq!(report["device"]["hardware"]["cores"], device::best().capabilities().hardware.cores);
    assert!(report["device"]["probes"]["keeps_f16_subnormals"].is_boolean());
    let last = report["results"].as_array().unwrap().last().unwrap();
    assert!(last["nmse"].as_f64().unwrap() <= 1e-5 && last["us"].as_f64().unwrap() > 0.0, "{last}");
    assert!(last["configuration"].as_str().unwrap().starts_with("kernel="), "{last}");
}

#[test]
fn without_an_adapter_there_is_still_a_report() {
    let mut command = wgquant(["check", "--json"]);
    assert!(fails(command.env("WGPU_ADAPTER_NAME", "no such adapter")).contains("no GPU adapter"));
    let report: Value = serde_json::from_slice(&command.output().unwrap().stdout).unwrap();
    assert_eq!(report["passed"], false);
    assert!(report["error"].as_str().unwrap().contains("no such adapter"), "{report}");
}

#[test]
fn an_item_that_fails_does_not_stop_the_rest() {
    // Too little for a row of the matrices, and for attention.
    let limits = wgpu::Limits {
        max_storage_buffer_binding_size: 4096,
        max_compute_workgroup_storage_size: 256,
        ..Default::default()
    };
    let context = device::open(&Options { limits: Some(limits), ..Options::portable() });
    let mut seen = 0;
    let report = pollster::block_on(measure::check(&context, |_| seen += 1));
    assert!(!report.passed() && report.items[0].outcome.is_err(), "{report:?}");
    assert_eq!((report.items.len(), report.items[seen - 1].operation), (seen, "attention"));
}
