//! Profiles: their text, their use in plans, and the tuner that makes them.

use std::time::Duration;

use wgquant::measure::{Progress, TuneOptions, tune};
use wgquant::tuning::{
    AppleSku, Config, Entry, KV_BUCKET_STARTS, Knobs, Origin, Profile, ProfileError, Shape,
};
use wgquant::{Attention, AttentionDesc, Capabilities, Context, Format, Options, wgpu};

use crate::support::{device, logged, targets};

pub fn fixture(name: &str) -> String {
    std::fs::read_to_string(format!("tests/data/profiles/{name}.profile")).unwrap()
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

/// The text of `profile` as if every shader had changed since it was measured.
pub fn aged(profile: &Profile) -> String {
    profile.to_string().replace("shader=s", "shader=s0")
}

/// Where the configuration of `desc` comes from in each KV bucket, and what choosing it logs.
fn origins(
    capabilities: &Capabilities,
    profile: &Profile,
    desc: &AttentionDesc,
) -> ([Origin; 4], String) {
    let mut capabilities = capabilities.clone();
    capabilities.profile = Some(profile.clone().into());
    let choose = |keys| Attention::choose(&capabilities, desc, keys, &Knobs::default()).unwrap();
    logged(|| KV_BUCKET_STARTS.map(|keys| choose(keys).origin))
}

#[test]
fn both_formats_read_as_a_default_and_its_exceptions() {
    let desc = AttentionDesc {
        v_format: Some(Format::F16),
        ..AttentionDesc::new(32, 8, 128, 1, Format::Q8_0)
    };
    let tuned = "kernel=vec q=1 heads=4 ne=8 value_ne=4 threads=128 tile=256 workgroups=528";
    for name in ["format-1", "format-2"] {
        let profile = parse(&fixture(name)).unwrap();
        let entries =
            [1023, 1024, 4096, u32::MAX].map(|keys| profile.get(&(&desc).into(), keys).to_string());
        assert_eq!(entries, ["builtin", "untuned", tuned, tuned]);
        assert_eq!(profile.shapes().count(), 2);
        assert_eq!(parse(&profile.to_string()), Ok(profile));
    }
}

#[test]
fn an_unknown_operation_is_written_back() {
    let text = fixture("format-2");
    let mut profile = parse(&text).unwrap();
    assert_eq!(profile.to_string(), text);
    for shape in profile.shapes() {
        KV_BUCKET_STARTS.into_iter().for_each(|keys| profile.set(shape, keys, Entry::Untuned));
    }
    let attention = text.find("operation attention").unwrap()..text.find("operation conv").unwrap();
    assert_eq!(profile.to_string(), text.replace(&text[attention], ""));
}

#[test]
fn a_file_of_the_first_release_opens_whole_and_stale() {
    let text = fixture("tuned-by-0.1.0");
    let profile = parse(&text).unwrap();
    let mut entries = Vec::new();
    for shape in profile.shapes() {
        entries.push(format!("shape {shape}"));
        entries.extend([0, 1024].map(|keys| format!("keys {keys} {}", profile.get(&shape, keys))));
    }
    assert_eq!(entries, text.lines().skip(3).take_while(|line| *line != "end").collect::<Vec<_>>());

    let rewritten = parse(&profile.to_string()).unwrap();
    assert_eq!(rewritten, profile);
    assert_eq!(rewritten.without_stale(&targets::nvidia()).shapes().count(), 0);
    let desc = AttentionDesc::new(4, 1, 32, 5000, Format::F16);
    let (origins, log) = origins(&targets::nvidia(), &rewritten, &desc);
    assert_eq!(origins, [Origin::Default; 4]);
    assert!(
        log.lines().count() == 1 && log.contains("stale") && log.contains("tune again"),
        "{log}"
    );
}

#[test]
fn an_entry_goes_stale_only_with_its_own_shader() {
    let (before, desc) = (targets::nvidia(), AttentionDesc::new(16, 1, 64, 5000, Format::F16));
    let (shape, mut profile) = (Shape::from(&desc), Profile::new("gpu"));
    let [vec, matrix] = ["vec", "matrix"].map(|kernel| {
        Entry::Tuned(config(&before, &desc, &format!("kernel={kernel} threads=64 tile=32")))
    });
    profile.set_measured(&before, shape, 0, vec).unwrap();
    profile.set_measured(&before, shape, 1024, matrix).unwrap();
    profile.set(shape, 4096, matrix);
    let profile = parse(&profile.to_string()).unwrap();
    let (used, unused) = (Origin::Profile, Origin::Default);
    assert_eq!(origins(&before, &profile, &desc), ([used, used, used, unused], String::new()));

    // Smaller matrices change the matrix kernel's shader, and leave the vec kernel's as it is.
    let mut after = before.clone();
    after.matrix_size = 8;
    let (origins, log) = origins(&after, &profile, &desc);
    assert_eq!(origins, [used, unused, used, unused]);
    assert!(log.contains("stale"), "{log}");
    let fresh = profile.without_stale(&after);
    assert_eq!([0, 1024, 4096].map(|keys| fresh.get(&shape, keys)), [vec, Entry::Untuned, matrix]);
}

#[test]
fn a_builtin_entry_describes_the_defaults_shader() {
    let mut capabilities = Capabilities::portable(wgpu::Backend::Metal);
    let (shape, mut profile) = (Shape::from(&desc()), Profile::new("gpu"));
    // The default is what runs without the profile that the device has.
    let other = config(&capabilities, &desc(), "threads=32 tile=8");
    capabilities.profile = Some(profile_with("gpu", other).into());
    profile.set_measured(&capabilities, shape, 2000, Entry::Builtin).unwrap();
    capabilities.profile = None;
    assert_eq!(profile.without_stale(&capabilities).get(&shape, 1024), Entry::Builtin);
    capabilities.keeps_f16_subnormals = true;
    assert_eq!(profile.without_stale(&capabilities).get(&shape, 1024), Entry::Untuned);
}

#[test]
fn a_measured_entry_serves_any_call_of_its_shape_however_the_device_was_opened() {
    let (mut capabilities, mut profile) = (targets::nvidia(), Profile::new("gpu"));
    let tuned = Entry::Tuned(config(&capabilities, &desc(), "workgroups=70 mergers=4"));
    profile.set_measured(&capabilities, (&desc()).into(), 0, tuned).unwrap();
    profile.set_measured(&capabilities, (&desc()).into(), 4096, Entry::Builtin).unwrap();
    (capabilities.workgroups_wait, capabilities.immediate_bytes) = (false, 0);
    assert_eq!(profile.without_stale(&capabilities).get(&(&desc()).into(), 4096), Entry::Builtin);
    let call = AttentionDesc { sinks: true, softcap: 30.0, ..desc() };
    assert_eq!(origins(&capabilities, &profile, &call).0[0], Origin::Profile);
}

#[test]
fn an_entry_may_spell_out_that_it_has_no_mergers_but_only_once() {
    let text = fixture("format-2");
    let with =
        |knobs: &str| parse(&text.replace("workgroups=528", &format!("workgroups=528 {knobs}")));
    assert_eq!(with("mergers=0").unwrap(), parse(&text).unwrap());
    assert!(matches!(with("mergers=4 mergers=0"), Err(ProfileError::Damaged { .. })));
}

#[test]
fn a_profile_survives_windows_and_spreadsheets() {
    for clean in ["format-1", "format-2"].map(fixture) {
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
}

#[test]
fn damage_is_refused_with_its_cause() {
    let format_1 = [
        ("profile 1", "profile 3", "it has format 3"),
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
    let format_2 = [
        ("operation attention\n", "", "line 3: `shape` comes before any `operation`"),
        ("shape channels=3 window=5x5\n", "", "line 11: `bucket` comes before any `shape`"),
        ("operation attention", "kernels v1", "line 3: expected `device NAME`, `operation NAME`"),
        ("bucket 1024", "bucket 1000", "line 9: `bucket` takes 0, 1024, 4096, 16384 or all"),
        ("bucket 90", "bucket many", "line 14: `bucket` takes a whole number or all"),
        ("bucket 90", "bucket 7", "line 14: this entry is given twice"),
        ("0 builtin", "0", "line 8: the entry is empty"),
        (" tile=256", "", "line 7: an entry must set every knob"),
        ("dk=576", "dk=-1", "line 4: `dk` is no whole number"),
        ("convolution", "\u{1b}[2J", "line 10: \"\\u{1b}[2j\" is not printable"),
        ("5x5", "\u{202e}", "line 11: \"window=\\u{202e}\" is not printable"),
        ("unrolled", "\u{9b}", "line 13: \"\\u{9b}\" is not printable"),
    ];
    for (text, cases) in
        [(fixture("format-1"), &format_1[..]), (fixture("format-2"), &format_2[..])]
    {
        for (from, to, cause) in cases {
            let message = parse(&text.replace(from, to)).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
        assert!((0..text.trim_end().len()).all(|len| parse(&text[..len]).is_err()));
    }
    assert_eq!(Profile::parse(&vec![b'\n'; Profile::MAX_BYTES + 1]), Err(ProfileError::TooLarge));
}

#[test]
fn a_mutated_profile_is_refused_or_gives_only_legal_plans() {
    let mut rng = fastrand::Rng::with_seed(5);
    let mut capabilities = Capabilities::portable(wgpu::Backend::Vulkan);
    let clean = profile_with("gpu", config(&capabilities, &desc(), "")).to_string();
    let clean = clean.replace("end", "operation other\nshape n=1\nbucket 2 x=3 shader=s4\nend");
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
                assert!(!profile.to_string().contains(|c: char| c.is_control() && c != '\n'));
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
    let mut capabilities = targets::nvidia();
    let tuned = config(&capabilities, &desc(), "workgroups=70 mergers=4");
    capabilities.profile = Some(profile_with("gpu", tuned).into());
    for (waits, mergers) in [(true, 4), (false, 0)] {
        capabilities.workgroups_wait = waits;
        let choice = Attention::choose(&capabilities, &desc(), 4095, &Knobs::default()).unwrap();
        let expected = Knobs { mergers: Some(mergers), ..tuned.into() };
        assert_eq!((choice.origin, choice.config.into()), (Origin::Profile, expected));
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
        (edited("workgroups=7", "workgroups=7 shader=s0"), "tune again"),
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
    let default = Knobs::from(config(&capabilities, &desc(), ""));
    let tuned = |ne| Entry::Tuned(Knobs { q: Some(1), ne: Some(ne), ..default }.config().unwrap());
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
    let stale = parse(&aged(&profile)).unwrap().without_stale(context.capabilities());
    assert_eq!(stale, earlier);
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

#[test]
fn a_resumed_sweep_takes_up_stale_shapes_and_skips_fresh_ones() {
    let (context, shape) = (device::portable(), Shape::from(&desc()));
    let mut profile = Profile::new(&context.device_key());
    profile.set_measured(context.capabilities(), shape, 0, Entry::Builtin).unwrap();
    let budget = Duration::from_secs(1);
    let options = TuneOptions { budget, keys: 100, resume: true, ..TuneOptions::default() };
    let taken_up = |text: String| {
        let context = context.clone().with_profile(parse(&text).unwrap());
        let mut told = false;
        pollster::block_on(tune(&context, &[shape], &options, |_| told = true)).unwrap();
        told
    };
    assert_eq!([profile.to_string(), aged(&profile)].map(taken_up), [false, true]);
}
