//! Matvec's knobs, and its entries in a profile.

use wgquant::tuning::{AnyShape, Entry, MatvecKnobs, MatvecShape, Origin, Profile, Shape};
use wgquant::{AttentionDesc, Capabilities, Format, Matvec, MatvecDesc, MatvecOptions};

use crate::profiles::aged;
use crate::support::{device, logged, targets};

fn desc() -> MatvecDesc {
    MatvecDesc::new(Format::Q8_0, 70, 256)
}

fn knobs(text: &str) -> MatvecKnobs {
    text.parse().unwrap()
}

fn parse(text: &str) -> Profile {
    Profile::parse(text.as_bytes()).unwrap()
}

/// A profile in which an unroll of 3 won for [`desc`].
fn measured(capabilities: &Capabilities, device: &str) -> Profile {
    let config = Matvec::choose(capabilities, &desc(), &knobs("unroll=3")).unwrap().config;
    let mut profile = Profile::new(device);
    profile.set_measured_matvec(capabilities, (&desc()).into(), Entry::Tuned(config)).unwrap();
    parse(&profile.to_string())
}

/// Where the configuration comes from, and what choosing it logs.
fn origin(device: &Capabilities, profile: &Profile, desc: MatvecDesc) -> (Origin, String) {
    let mut device = device.clone();
    device.profile = Some(profile.clone().into());
    logged(|| Matvec::choose(&device, &desc, &MatvecKnobs::default()).unwrap().origin)
}

#[test]
fn the_order_is_override_then_profile_then_rules() {
    let plain = device::portable();
    let tuned = plain.clone().with_profile(measured(plain.capabilities(), &plain.device_key()));
    let choice = |context, text| {
        let options = MatvecOptions { knobs: knobs(text) };
        let choice = Matvec::plan_with(context, desc(), &options).unwrap().choice();
        (choice.origin, choice.config.unroll)
    };
    assert_eq!(choice(&tuned, "unroll=2"), (Origin::Override, 2));
    assert_eq!(choice(&tuned, ""), (Origin::Profile, 3));
    assert_eq!(choice(plain, "").0, Origin::Default);
}

#[test]
fn an_entry_serves_its_own_shape_however_the_device_was_opened() {
    let mut device = targets::nvidia();
    let profile = measured(&device, "gpu");
    (device.workgroups_wait, device.immediate_bytes) = (false, 0);
    for (call, expected) in [
        (MatvecDesc { accumulate: true, ..desc() }, Origin::Profile),
        (MatvecDesc { format: Format::Q4_0, ..desc() }, Origin::Default),
        (MatvecDesc { rows: 71, ..desc() }, Origin::Default),
        (MatvecDesc { columns: 512, ..desc() }, Origin::Default),
        (MatvecDesc { vectors: 2, ..desc() }, Origin::Default),
    ] {
        assert_eq!(origin(&device, &profile, call), (expected, String::new()), "{call:?}");
    }
}

#[test]
fn an_entry_goes_stale_only_with_its_own_shader() {
    let mut device = targets::nvidia();
    let profile = measured(&device, "gpu");
    // These change attention's shaders and the defaults.
    (device.matrix_size, device.hardware.cores) = (8, 20);
    assert_eq!(origin(&device, &profile, desc()).0, Origin::Profile);
    assert_eq!(profile.without_stale(&device), profile);

    let (old, shape) = (parse(&aged(&profile)), MatvecShape::from(&desc()));
    let (found, log) = origin(&device, &old, desc());
    assert!(found == Origin::Default && log.contains("stale"), "{log}");
    assert_eq!(old.stale_shapes(&device), [AnyShape::Matvec(shape)]);
    assert_eq!(old.without_stale(&device).get_matvec(&shape), Entry::Untuned);
    device.keeps_f16_subnormals = false;
    assert_eq!(origin(&device, &profile, desc()).0, Origin::Default);
}

#[test]
fn a_bad_entry_is_refused_or_left_unused() {
    let device = targets::nvidia();
    let text = measured(&device, "gpu").to_string();
    for (from, to, cause) in [
        (" unroll=3", "", "line 5: an entry must set every knob"),
        ("unroll=3", "tile=7", "line 5: \"tile\" is no"),
        (" rows=70", "", "line 4: the shape has no `rows=`"),
        ("rows=70", "rows=70 dk=1", "line 4: the shape has more than its 4 fields"),
        ("bucket all", "bucket 1024", "line 5: `bucket` takes 0 or all"),
    ] {
        let message = Profile::parse(text.replace(from, to).as_bytes()).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    let (found, log) = origin(&device, &parse(&text.replace("unroll=3", "unroll=0")), desc());
    assert!(found == Origin::Default && log.contains("left unused: unroll is 0"), "{log}");
}

#[test]
fn merging_replaces_only_what_the_newer_profile_has() {
    let shape = Shape::from(&AttentionDesc::new(2, 1, 32, 1, Format::F16));
    let (mut older, mut newer) = (Profile::new("gpu"), measured(&targets::nvidia(), "gpu"));
    older.set(shape, 0, Entry::Builtin);
    older.set_matvec((&desc()).into(), Entry::Builtin);
    newer.set(shape, 1024, Entry::Builtin);
    older.merge(&newer).unwrap();
    newer.set(shape, 0, Entry::Builtin);
    assert_eq!(older, newer);
    assert!(older.merge(&Profile::new("another")).is_err());
}

#[test]
fn knobs_print_as_they_parse_and_bad_ones_are_named() {
    let device = targets::mac();
    let wide = MatvecDesc::new(Format::Q4_0, 4096, 16_384);
    let config = Matvec::choose(&device, &wide, &knobs("THREADS=16")).unwrap().config;
    assert_eq!((config.threads, knobs(&config.to_string()).config()), (16, Some(config)));
    assert!(Matvec::wgsl(&device, &wide, &config).unwrap().contains("fn main("));
    for (text, cause) in [
        ("q=2", "\"q\" is no"),
        ("rounds=many", "rounds is \"many\""),
        ("threads=48", "power of two"),
        ("threads=32 lanes=64", "lanes is 64"),
    ] {
        let error = text.parse().and_then(|knobs| Matvec::choose(&device, &wide, &knobs));
        let message = error.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
