//! SKU names, and the lookup against ggml's own answers.

use std::fs::File;
use std::io::{BufRead, BufReader};

use flate2::read::GzDecoder;

use super::table::*;
use super::{AppleGpu, AppleSku};
use crate::{Error, Format};

#[test]
fn every_pick_matches_ggml() {
    let file = File::open("tests/data/fa-vec-picks.csv.gz").unwrap();
    let mut count = 0;
    for line in BufReader::new(GzDecoder::new(file)).lines().skip(1) {
        let line = line.unwrap();
        let fields: Vec<_> = line.split(',').collect();
        let number = |column: usize| fields[column].parse::<u32>().unwrap();
        let gpu = AppleGpu { sku: fields[0].parse().unwrap(), family: number(1) };
        assert!(gpu.sku == AppleSku::Generic || gpu == gpu.sku.into(), "family of {line}");
        let found =
            pick(gpu, fields[2].parse().unwrap(), number(3), number(4), number(5), number(6));
        assert_eq!((found.q, found.ne), (number(7), number(8)), "{line}");
        count += 1;
    }
    assert_eq!(count, 79_200);
}

#[test]
fn every_row_answers_under_its_own_rule() {
    let mut defaults_reached = 0;
    for row in rows() {
        let ask = |gpu, kv_bucket: u32, queries| {
            let keys = KV_BUCKET_STARTS[kv_bucket as usize];
            pick(gpu, row.format, row.dk, row.dv, keys, queries)
        };
        assert!(legal_ne(row.dk, row.dv).contains(&row.ne), "{row}");
        assert_eq!(ask(row.sku.into(), 0, 1).rule, Rule::ShortCache);
        let Some(kv_bucket) = row.kv_bucket else {
            let own = ask(row.sku.into(), 1, row.query_bucket + 1);
            if own.rule == Rule::SkuDefault {
                assert_eq!((own.q, own.ne), (row.q, row.ne), "{row}");
                defaults_reached += 1;
            }
            if row.sku == AppleSku::M4Max && own.rule == Rule::SkuDefault {
                let lent = ask(AppleSku::M3.into(), 1, row.query_bucket + 1);
                assert_eq!(lent.rule, Rule::FamilyDefault);
            }
            continue;
        };
        let own = ask(row.sku.into(), kv_bucket, row.query_bucket + 1);
        assert_eq!((own.q, own.ne, own.rule), (row.q, row.ne, Rule::SkuExact), "{row}");
        if row.sku == AppleSku::M4Max {
            let lent = ask(AppleSku::M3.into(), kv_bucket, row.query_bucket + 1);
            assert_eq!(lent.rule, Rule::FamilyExact);
        }
    }
    assert!(defaults_reached > 500);
    assert_eq!(pick(AppleSku::M5.into(), Format::Q4_0, 128, 128, 8192, 1).rule, Rule::Baseline);
}

#[test]
fn rows_print_as_the_table_spells_them() {
    let table = include_str!("fa-vec-apple.csv");
    let printed = rows().iter().map(Row::to_string);
    assert!(table.lines().eq([Row::CSV_HEADER.to_owned()].into_iter().chain(printed)));
    assert_eq!(rows().len(), 2646);
}

#[test]
fn the_baseline_is_the_least_legal_ne() {
    let counts = HEAD_PAIRS.map(|(dk, dv)| legal_ne(dk, dv).len());
    assert_eq!(counts, [1, 2, 1, 3, 2, 2, 3, 2, 3, 2]);
    for (dk, dv) in HEAD_PAIRS {
        assert_eq!(baseline(dk, dv).ne, legal_ne(dk, dv)[0]);
    }
}

#[test]
fn buckets_cover_every_count() {
    assert_eq!([0, 1023, 1024, 16383, u32::MAX].map(kv_bucket), [0, 0, 1, 2, 3]);
    assert_eq!([0, 1, 2, 5, u32::MAX].map(query_bucket), [0, 0, 1, 4, 4]);
}

#[test]
fn sku_names_parse_in_any_case() {
    for name in ["m2_ultra", "M2_ULTRA", "Apple M2 Ultra", "apple m2 ultra", " M2  Ultra\r"] {
        assert_eq!(name.parse(), Ok(AppleSku::M2Ultra), "{name}");
    }
    for &sku in AppleSku::ALL {
        assert_eq!(sku.to_string().parse(), Ok(sku));
        assert_eq!(sku.device_name().unwrap_or("Generic").parse(), Ok(sku));
    }
    for name in ["", "Apple", "m4_ultra", "Apple M10", "RTX 4090"] {
        assert!(matches!(name.parse::<AppleSku>(), Err(Error::UnknownName { .. })), "{name}");
    }
}

#[test]
fn adapter_names_of_every_driver_are_identified() {
    for (name, sku, family) in [
        ("Apple M1 Max", AppleSku::M1Max, 7),
        ("Apple M1 Max (G13C C0)", AppleSku::M1Max, 7),
        ("Apple M1 (G13G B1)", AppleSku::M1, 7),
        ("Apple A18 Pro GPU", AppleSku::A18Pro, 9),
        ("Apple M4 GPU", AppleSku::M4, 9),
    ] {
        let gpu = AppleGpu::from_adapter_name(name);
        assert_eq!(gpu, AppleGpu { sku, family });
        assert!(gpu.is_apple());
    }
}

#[test]
fn other_adapter_names_are_generic() {
    let names = ["", "Apple GPU", "Apple M10", "Apple Paravirtual device", "Apple M4 Ultra", "M1"];
    for name in names {
        let gpu = AppleGpu::from_adapter_name(name);
        assert_eq!(gpu, AppleGpu { sku: AppleSku::Generic, family: 0 }, "{name}");
        assert!(!gpu.is_apple());
        assert!(AppleGpu { family: 9, ..gpu }.is_apple());
    }
}
