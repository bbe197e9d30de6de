//! `wgquant tune`, and the other commands' use of its profile.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use wgquant::tuning::{Entry, Profile, Shape};
use wgquant::{Attention, AttentionDesc, Format};

use super::{fails, succeeds, wgquant};
use crate::profiles::{aged, fixture};
use crate::support::device;
use crate::support::gguf::{Writer, array, string, ty};

/// A cache folder with the file that `--portable` uses.
struct Cache {
    folder: TempDir,
    file: PathBuf,
}

impl Cache {
    fn holding(text: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file =
            folder.path().join(format!("wgquant/{}.profile", device::portable().device_key()));
        fs::create_dir(file.parent().unwrap()).unwrap();
        fs::write(&file, text).unwrap();
        Self { folder, file }
    }

    fn command(&self, args: &str) -> Command {
        let mut command = wgquant(args.split(' ').chain(["--portable"]));
        command.env("XDG_CACHE_HOME", self.folder.path());
        command
    }
}

/// A profile with one entry.
fn saved() -> Profile {
    let (context, desc) = (device::portable(), AttentionDesc::new(4, 4, 64, 1, Format::F16));
    let choice = Attention::choose(context.capabilities(), &desc, 0, &"q=1 ne=4".parse().unwrap());
    let mut profile = Profile::new(&context.device_key());
    let entry = Entry::Tuned(choice.unwrap().config);
    profile.set_measured(context.capabilities(), Shape::from(&desc), 1024, entry).unwrap();
    profile
}

#[test]
fn a_models_shape_is_added_to_a_profile_of_the_first_release() {
    let released = fixture("tuned-by-0.1.0");
    let measured_on = Profile::parse(released.as_bytes()).unwrap().device().to_owned();
    let released = released.replace(&measured_on, &device::portable().device_key());
    let cache = Cache::holding(&released);
    let model = cache.folder.path().join("model.gguf");
    let kv_heads = array(ty::I32, 3, bytemuck::cast_slice(&[1, 0, 1]));
    let writer = Writer::default()
        .entry("general.architecture", ty::STRING, string("llama"))
        .entry("llama.attention.head_count", ty::U32, 2u32.to_le_bytes())
        .entry("llama.attention.head_count_kv", ty::ARRAY, &kv_heads)
        .entry("llama.embedding_length", ty::U32, 64u32.to_le_bytes())
        .entry("llama.context_length", ty::U32, 512u32.to_le_bytes());
    fs::write(&model, writer.finish()).unwrap();
    // The budget is doubled until it suffices, so that a busy machine does not fail the test.
    let attempt = |budget| {
        let output = cache
            .command(&format!("tune --budget {budget}"))
            .arg("--model")
            .arg(&model)
            .output()
            .unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() || errors.contains("raise --budget"), "{errors}");
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    };
    let report = [5, 10, 20, 40, 80, 160].into_iter().find_map(attempt).unwrap();
    assert!(report.contains("512 keys  default") && !report.contains("from 1024"), "{report}");

    let shape = Shape::from(&AttentionDesc::new(2, 1, 32, 1, Format::Q8_0));
    let mut profile = Profile::parse(&fs::read(&cache.file).unwrap()).unwrap();
    let fresh = profile.without_stale(device::portable().capabilities());
    assert_eq!(fresh.shapes().collect::<Vec<_>>(), [shape]);
    profile.set(shape, 0, Entry::Untuned);
    assert_eq!(profile, Profile::parse(released.as_bytes()).unwrap());
    assert!(succeeds(&mut cache.command("info")).contains("3 shapes, 2 with stale entries"));
}

#[test]
fn commands_use_and_print_the_saved_profile() {
    let cache = Cache::holding(&saved().to_string().replace('\n', "\r\n"));
    assert!(succeeds(&mut cache.command("info")).contains("1 shapes\n"));
    assert!(!succeeds(&mut cache.command("info --sku m1")).contains("1 shapes"));
    assert_eq!(succeeds(&mut cache.command("tune --show")), saved().to_string());
    let rows = succeeds(&mut cache.command("tune --export --sku m2_pro"));
    assert_eq!(rows, "device,dtype,dk,dv,kv_bucket,query_bucket,q,ne\nm2_pro,f16,64,64,1,0,1,4\n");
}

#[test]
fn stale_entries_are_shown_but_not_exported() {
    let cache = Cache::holding(&aged(&saved()));
    assert_eq!(succeeds(&mut cache.command("tune --show")), aged(&saved()));
    let output = cache.command("tune --export --sku m2_pro").output().unwrap();
    assert_eq!(output.stdout, b"device,dtype,dk,dv,kv_bucket,query_bucket,q,ne\n");
    assert!(String::from_utf8_lossy(&output.stderr).contains("stale entries are left out"));
}

#[test]
fn a_damaged_profile_is_reported_and_never_lost() {
    let damaged = saved().to_string().replace("end\n", "");
    let cache = Cache::holding(&damaged);
    let output = cache.command("info").output().unwrap();
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stderr).contains("cut short")
    );
    assert!(fails(&mut cache.command("bench dequant --profile")).contains("no usable profile"));
    cache.command("tune --heads 1 --dk 32 --keys 1 --budget 1").output().unwrap();
    assert_eq!(fs::read_to_string(cache.file.with_extension("old")).unwrap(), damaged);
    assert!(Profile::parse(&fs::read(&cache.file).unwrap()).is_ok());
}

#[test]
fn a_profile_of_a_newer_format_is_left_alone() {
    let newer = "wgquant-profile 3\nanything at all\n";
    let cache = Cache::holding(newer);
    assert!(fails(&mut cache.command("tune --heads 2 --dk 32")).contains("it has format 3"));
    assert_eq!(fs::read_to_string(&cache.file).unwrap(), newer);
}

#[test]
fn bad_requests_name_their_cause() {
    let cache = Cache::holding(&saved().to_string());
    let cases = [
        ("tune", "name what to tune"),
        ("tune --heads 3 --kv-heads 2 --dk 32", "not a multiple of 2"),
        ("tune --heads 2 --dk 32 --format q4_k", "does not take Q4_K"),
        ("tune --heads 2 --dk 32 --start threads=48", "power of two"),
        ("tune --model Cargo.toml", "Cargo.toml"),
    ];
    for (args, cause) in cases {
        let message = fails(&mut cache.command(args));
        assert!(message.contains(cause), "{message}");
    }
}
