//! The knobs: each legal setting is right, and the Apple table's really shape what runs.

use std::collections::{BTreeSet, HashSet};

use wgquant::tuning::{self, AppleSku, Config, Kernel, Knobs, Origin, Shape};
use wgquant::{
    Attention, AttentionDesc, Capabilities, Error, Format, Options, Tier, Visibility, wgpu,
};

use super::{check_on, for_each, sample};
use crate::support::{device, sweep};

const TABLED: [Format; 6] =
    [Format::F16, Format::Q4_0, Format::Q4_1, Format::Q5_0, Format::Q5_1, Format::Q8_0];

/// Every (Q, NE) that ggml allows for a head pair: 32 / NE lanes of four elements must tile both heads.
fn legal(dk: u32, dv: u32) -> impl Iterator<Item = String> {
    let tiles = move |ne: &u32| dk.is_multiple_of(128 / ne) && dv.is_multiple_of(128 / ne);
    [1, 2, 4].into_iter().filter(tiles).flat_map(|ne| [1, 2, 4].map(|q| format!("q={q} ne={ne}")))
}

fn tabled(dk: u32, dv: u32, format: Format) -> AttentionDesc {
    AttentionDesc {
        queries: 5,
        dv,
        visibility: Visibility::Causal,
        ..AttentionDesc::new(4, 2, dk, 301, format)
    }
}

#[test]
fn every_legal_q_and_ne_is_right_at_every_tabled_head_pair() {
    let pairs = BTreeSet::from_iter(Shape::grid().iter().map(|shape| (shape.dk, shape.dv)));
    assert_eq!(pairs.len(), 10);
    let all = pairs.into_iter().enumerate().flat_map(|(pair, (dk, dv))| {
        (pair..).zip(legal(dk, dv)).map(move |(turn, knobs)| (dk, dv, turn, knobs))
    });
    for_each(sweep(17, all), |(dk, dv, turn, knobs)| {
        let case = sample(&tabled(dk, dv, TABLED[turn % TABLED.len()]));
        for context in device::ends() {
            check_on(context, &case, &knobs);
        }
    });
}

#[test]
fn q_and_ne_change_the_shader() {
    let context = device::best();
    let case = sample(&tabled(128, 128, Format::Q8_0));
    let shader = |knobs: String| {
        let choice =
            Attention::choose(context.capabilities(), &case.desc, 301, &knobs.parse().unwrap())
                .unwrap();
        let Config::Vec(config) = choice.config else { panic!("{choice}") };
        assert_eq!(format!("q={} ne={}", config.tiling.q, config.ne), knobs);
        // The values' NE follows from the registers: no thread has more than 64 sums.
        assert!(config.tiling.q * config.tiling.heads * 128 * config.value_ne / 32 <= 64);
        Attention::wgsl(context.capabilities(), &case.desc, &choice.config).unwrap()
    };
    assert_eq!(legal(128, 128).map(shader).collect::<HashSet<_>>().len(), 9);
}

#[test]
fn a_named_sku_selects_its_rows_as_the_cache_grows() {
    let context = device::open(&Options { sku: Some(AppleSku::M1), ..Options::default() });
    let plan =
        Attention::plan(&context, &AttentionDesc::new(2, 1, 128, 20_000, Format::F16)).unwrap();
    let mut seen = HashSet::new();
    for keys in [1, 1023, 1024, 4095, 4096, 16_383, 16_384, 20_000] {
        let (choice, pick) =
            (plan.choice(keys), tuning::pick(AppleSku::M1.into(), Format::F16, 128, 128, keys, 1));
        assert_eq!(
            (choice.config.kernel(), choice.config.q, Knobs::from(choice.config).ne),
            (Kernel::Vec, pick.q, Some(pick.ne))
        );
        assert_eq!(choice.origin, Origin::Table(pick.rule));
        seen.insert(pick.ne);
    }
    assert!(seen.len() > 1);
}

#[test]
fn a_pick_beyond_the_limits_falls_back_but_an_override_fails() {
    let mut capabilities = Capabilities::portable(wgpu::Backend::Metal);
    capabilities.limits.max_compute_workgroup_storage_size = 8 << 10;
    capabilities.apple = AppleSku::M3Max.into();
    let desc = AttentionDesc { dv: 512, ..AttentionDesc::new(4, 1, 576, 8192, Format::F16) };
    assert_eq!(tuning::pick(capabilities.apple, desc.k_format, 576, 512, 8192, desc.queries).q, 4);

    let choice = Attention::choose(&capabilities, &desc, 8192, &Knobs::default()).unwrap();
    assert!(choice.fell_back);
    assert_eq!((choice.config.q, Knobs::from(choice.config).ne), (1, Some(2)));
    let error = Attention::choose(&capabilities, &desc, 8192, &"q=4".parse().unwrap()).unwrap_err();
    assert!(matches!(error, Error::DeviceLimit { limit: 8192, .. }), "{error}");
}

#[test]
fn the_other_knobs_of_the_vec_kernel_are_right() {
    let case =
        sample(&AttentionDesc { queries: 3, ..AttentionDesc::new(7, 1, 96, 777, Format::Q5_1) });
    let settings = [
        "ne=32 value_ne=1 heads=7 q=1 threads=64 tile=128",
        "ne=16 value_ne=32 heads=1 q=1 threads=32 tile=8 workgroups=1",
        "ne=8 value_ne=8 heads=2 q=3 threads=256 tile=16 workgroups=1000",
    ];
    for knobs in sweep(3, settings) {
        for context in device::ends() {
            check_on(context, &case, knobs);
        }
    }
}

#[test]
fn the_matrix_kernel_runs_with_any_knobs_on_its_tier_and_is_refused_below() {
    let case =
        sample(&AttentionDesc { queries: 5, ..AttentionDesc::new(6, 1, 64, 777, Format::Q4_0) });
    for context in device::all_tiers() {
        let capabilities = context.capabilities();
        if capabilities.tier < Tier::Matrices {
            let error =
                Attention::choose(capabilities, &case.desc, 777, &"kernel=matrix".parse().unwrap());
            assert!(matches!(error, Err(Error::Invalid { what: "the tier", .. })), "{error:?}");
            continue;
        }
        for knobs in [
            "heads=1 q=1 threads=64 tile=64",
            "heads=3 q=5 threads=64 ne=2 tile=32 workgroups=1",
            "heads=4 q=4 value_ne=2 tile=32",
        ] {
            check_on(context, &case, &format!("kernel=matrix {knobs}"));
        }
    }
}

#[test]
fn each_kernel_has_knobs_of_its_own() {
    let desc = AttentionDesc::new(32, 8, 128, 4096, Format::Q8_0);
    let choose = |knobs: &str| {
        let choice =
            Attention::choose(&Capabilities::nvidia(), &desc, 4096, &knobs.parse().unwrap());
        choice.map(|choice| choice.config)
    };
    let Ok(Config::Matrix(config)) = choose("dim_groups=2 fetch_blocks=1") else { panic!() };
    assert_eq!((config.dim_groups, config.fetch_blocks), (2, 1));
    assert_eq!(choose("kernel=matrix ne=2 value_ne=1"), Ok(Config::Matrix(config)));
    for mixed in ["kernel=vec dim_groups=2", "ne=4 fetch_blocks=2"] {
        assert!(choose(mixed).unwrap_err().to_string().contains("the matrix kernel's"), "{mixed}");
    }
}
