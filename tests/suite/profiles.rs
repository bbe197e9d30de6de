//! Profiles: their text, their use in plans, and the tuner that makes them.

use std::time::Duration;

use wgquant::measure::{Progress, TuneOptions, tune};
use wgquant::tuning::{
    AppleSku, Config, Entry, KV_BUCKET_STARTS, Knobs, Origin, Profile, ProfileError, Shape,
};
use wgquant::{Attention, AttentionDesc, Capabilities, Context, Format, Options, wgpu};

use crate::support::{device, logged};

fn fixture() -> String {
    std::fs::read_to_string("tests/data/profiles/format-1.profile").unwrap()
}

fn parse(text: &str) -> Result<Profile, ProfileError> {
    Profile::parse(text.as_bytes())
}

fn desc() -> AttentionDesc {
    AttentionDesc::new(2, 1, 32, 5000, Format::Q8_0)
}

fn config(capabilities: &Capabilities, desc: &AttentionDesc, knobs: &str) -> Config {
    Attention::choose(capabilities, desc, 0, &knobs.parse().unwrap()).unwrap().config
}

/// A profile of `device` with `config` for [`desc`] from 1,024 keys to 4,095.
fn profile_with(device: &str, config: Config) -> Profile {
    let mut profile = Profile::new(device);
    profile.set((&desc()).into(), 1024, Entry::Tuned(config));
    profile
}

fn origin(context: &Context, keys: u32) -> Origin {
    Attention::choose(context.capabilities(), &desc(), keys, &Knobs::default()).unwrap().origin
}

#[test]
fn format_1_reads_and_prints_as_it_always_has() {
    let profile = parse(&fixture()).unwrap();
    let desc = AttentionDesc {
        v_format: Some(Format::F16),
        ..AttentionDesc::new(32, 8, 128, 1, Format::Q8_0)
    };
    let entries =
        [1023, 1024, 4096, u32::MAX].map(|keys| profile.get(&(&desc).into(), keys).to_string());
    let tuned = "kernel=vec q=1 heads=4 ne=8 value_ne=4 threads=128 tile=256 workgroups=528";
    assert_eq!(entries, ["builtin", "untuned", tuned, tuned]);
    assert_eq!(profile.to_string(), fixture());
}

#[test]
fn an_entry_may_spell_out_that_it_has_no_mergers_but_only_once() {
    let with = |knobs: &str| {
        parse(&fixture().replace("workgroups=528", &format!("workgroups=528 {knobs}")))
    };
    assert_eq!(with("mergers=0").unwrap(), parse(&fixture()).unwrap());
    assert!(matches!(with("mergers=4 mergers=0"), Err(ProfileError::Damaged { .. })));
}

#[test]
fn a_profile_survives_windows_and_spreadsheets() {
    let clean = fixture();
    let quoted: String =
        clean.lines().map(|line| format!("\"{}\";;\r\n", line.replace(' ', "\";\""))).collect();
    let saved = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.replace(' ', ",").replace('\n', ",,\n,,,\n"),
        clean.replace(' ', "\t").to_uppercase(),
        format!("# my GPU\n{}", clean.trim_end()),
        quoted,
    ];
    for text in saved {
        assert_eq!(parse(&text), parse(&clean), "{text:?}");
    }
    let utf16: Vec<u8> = clean.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Profile::parse(&utf16), Err(ProfileError::NotUtf8));
}

#[test]
fn damage_is_refused_with_its_cause() {
    let cases = [
        ("profile 1", "profile 2", "it has format 2"),
        ("wgquant-profile 1\n", "", "line 1: a profile starts with"),
        ("end\n", "", "line 9: the text stops before `end`"),
        ("end\n", "end\nend\n", "line 11: there is text after"),
        ("keys 1024", "keys 0", "line 9: this entry is given twice"),
        ("keys 1024", "keys 1000", "line 9: `keys` takes 0, 1024"),
        (" tile=32", "", "line 5: an entry must set every knob"),
        (" tile=32", " tile=32 tile=64", "line 5: an entry must set every knob, once"),
        ("tile=32", "tile=\u{1b}[2J", "line 5: tile is \"\\u{1b}[2j\""),
        ("k=q4_0", "k=q9", "line 4: \"q9\" is no"),
        ("dk=576", "dk=-1", "line 4: `dk` is no whole number"),
        ("kernels v0123456789abcdef\n", "", "no line names the kernel version"),
    ];
    for (from, to, cause) in cases {
        let message = parse(&fixture().replace(from, to)).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(Profile::parse(&vec![b'\n'; Profile::MAX_BYTES + 1]), Err(ProfileError::TooLarge));
    let text = fixture();
    assert!((0..text.trim_end().len()).all(|len| parse(&text[..len]).is_err()));
}

#[test]
fn a_mutated_profile_is_refused_or_gives_only_legal_plans() {
    let mut rng = fastrand::Rng::with_seed(5);
    let mut capabilities = Capabilities::portable(wgpu::Backend::Vulkan);
    let clean = profile_with("gpu", config(&capabilities, &desc(), "")).to_string();
    let mut read = 0;
    for _ in 0..20_000 {
        let mut bytes = clean.clone().into_bytes();
        for _ in 0..rng.u32(1..4) {
            let at = rng.usize(..bytes.len());
            match rng.u32(..4) {
                0 => bytes[at] = rng.u8(..),
                1 => bytes[at] = rng.u8(b'0'..=b'9'),
                2 => drop(bytes.remove(at)),
                _ => drop(bytes.splice(at..at, (rng.u32(..) >> rng.u32(..32)).to_string().bytes())),
            }
        }
        match Profile::parse(&bytes) {
            Err(error) => assert!(!error.to_string().contains(char::is_control), "{error:?}"),
            Ok(profile) => {
                read += 1;
                assert_eq!(parse(&profile.to_string()).as_ref(), Ok(&profile));
                capabilities.profile = Some(profile.into());
                let choose =
                    |knobs| Attention::choose(&capabilities, &desc(), 2000, &knobs).unwrap().config;
                let chosen = choose(Knobs::default());
                assert_eq!(choose(chosen.into()), chosen);
            }
        }
    }
    assert!(read > 500, "{read}");
}

#[test]
fn an_entry_whose_mergers_cannot_run_keeps_its_other_knobs() {
    let mut capabilities = crate::support::targets::nvidia();
    let tuned = config(&capabilities, &desc(), "workgroups=70 mergers=4");
    capabilities.profile = Some(profile_with("gpu", tuned).into());
    for (waits, mergers) in [(true, 4), (false, 0)] {
        capabilities.workgroups_wait = waits;
        let choice = Attention::choose(&capabilities, &desc(), 4095, &Knobs::default()).unwrap();
        assert_eq!((choice.origin, choice.config), (Origin::Profile, Config { mergers, ..tuned }));
    }
}

#[test]
fn the_order_is_override_then_profile_then_table() {
    let mut capabilities = Capabilities::portable(wgpu::Backend::Metal);
    capabilities.apple = AppleSku::M1.into();
    let tuned = config(&capabilities, &desc(), "workgroups=7");
    capabilities.profile = Some(profile_with("gpu", tuned).into());
    let choose = |keys, knobs: &str| {
        Attention::choose(&capabilities, &desc(), keys, &knobs.parse().unwrap()).unwrap()
    };
    assert_eq!((choose(4095, "").origin, choose(4095, "").config), (Origin::Profile, tuned));
    assert_eq!(choose(4095, "workgroups=9").origin, Origin::Override);
    assert!([1023, 4096].iter().all(|keys| matches!(choose(*keys, "").origin, Origin::Table(_))));
}

#[test]
fn a_profile_that_does_not_fit_is_left_unused_and_logged() {
    let context = device::portable();
    let tuned = config(context.capabilities(), &desc(), "workgroups=7");
    let good = profile_with(&context.device_key(), tuned);
    let opened = device::open(&Options { profile: Some(good.clone()), ..Options::portable() });
    assert_eq!(origin(&opened, 2000), Origin::Profile);

    let edited = |from: &str, to: &str| parse(&good.to_string().replace(from, to)).unwrap();
    let cases = [
        (edited("_portable_", "_subgroups_"), "_subgroups_16k, and this is"),
        (edited("kernels v", "kernels w"), "tune again"),
        (edited("kernel=vec", "kernel=matrix"), "needs matrices"),
        (edited("workgroups=7", "workgroups=0"), "workgroups is 0"),
    ];
    for (profile, cause) in cases {
        let (origin, log) = logged(|| origin(&context.clone().with_profile(profile), 2000));
        assert_eq!(origin, Origin::Default);
        assert!(log.contains("left unused") && log.contains(cause), "{log}");
    }
    let named = Options { sku: Some(AppleSku::M1), profile: Some(good), ..Options::portable() };
    assert!(matches!(origin(&device::open(&named), 2000), Origin::Table(_)));
}

#[test]
fn exported_rows_are_a_default_and_its_exceptions() {
    let capabilities = Capabilities::portable(wgpu::Backend::Metal);
    let tuned = |ne| Entry::Tuned(Config { q: 1, ne, ..config(&capabilities, &desc(), "") });
    let shape = Shape::from(&AttentionDesc::new(32, 4, 128, 1, Format::Q4_0));
    let mut profile = Profile::new("gpu");
    for (keys, entry) in
        KV_BUCKET_STARTS.into_iter().zip([tuned(2), Entry::Builtin, tuned(4), tuned(4)])
    {
        profile.set(shape, keys, entry);
    }
    profile.set(Shape { queries: 3, ..shape }, 4096, tuned(2));
    profile.set(Shape { queries: 4, ..shape }, 4096, tuned(16));
    profile.set(Shape { dk: 160, ..shape }, 4096, tuned(4));
    let rows: Vec<_> =
        profile.rows(AppleSku::M2Pro.into()).iter().map(ToString::to_string).collect();
    let expected =
        ["-1,0,1,4", "1,0,1,1", "2,2,1,2"].map(|end| format!("m2_pro,q4_0,128,128,{end}"));
    assert_eq!(rows, expected);
}

#[test]
fn the_tuner_gives_a_profile_that_plans_follow() {
    let (context, shape) = (device::best(), Shape::from(&desc()));
    let earlier = profile_with(
        &context.device_key(),
        config(context.capabilities(), &desc(), "workgroups=7"),
    );
    let context = context.clone().with_profile(earlier.clone());
    // The budget is doubled until it suffices, so that a busy machine does not fail the test.
    let attempt = |seconds| {
        let options = TuneOptions {
            budget: Duration::from_secs(seconds),
            keys: 100,
            ..TuneOptions::default()
        };
        let mut told = Vec::new();
        let profile = pollster::block_on(tune(&context, &[shape], &options, |event| {
            if let Progress::Tuned { cells, .. } = event {
                told.extend_from_slice(cells);
            }
        }));
        Some((profile.unwrap(), told.pop()?))
    };
    let (profile, cell) = [6, 12, 24, 48, 96, 192].into_iter().find_map(attempt).unwrap();
    assert_eq!((cell.from_keys, profile.get(&shape, 0)), (0, cell.entry));
    assert_eq!(profile.get(&shape, 1024), earlier.get(&shape, 1024));
    assert!(cell.times.iter().all(|time| time.tuned_micros > 0.0));
    let context = context.with_profile(parse(&profile.to_string()).unwrap());
    let choice =
        Attention::choose(context.capabilities(), &desc(), 100, &Knobs::default()).unwrap();
    match cell.entry {
        Entry::Tuned(config) => {
            assert_eq!((choice.config, choice.origin), (config, Origin::Profile))
        }
        entry => assert_eq!((entry, choice.config), (Entry::Builtin, cell.default)),
    }
}
