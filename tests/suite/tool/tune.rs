//! `wgquant tune`, and the other commands' use of its profile.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use wgquant::tuning::{AnyShape, Entry, MatvecShape, Profile, Shape};
use wgquant::{Attention, AttentionDesc, Format, MatvecDesc};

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
fn a_models_shapes_are_added_to_a_profile_of_the_first_release() {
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
        .entry("llama.context_length", ty::U32, 512u32.to_le_bytes())
        .tensor("token_embd.weight", Format::F16.id(), &[64, 40], &[0; 2 * 64 * 40]);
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
        String::from_utf8(output.stdout).ok().filter(|report| report.contains("2 of 2 shapes"))
    };
    let report = [6, 12, 24, 48, 96, 192].into_iter().find_map(attempt).unwrap();
    assert!(report.contains("512 keys  default") && !report.contains("from 1024"), "{report}");

    let shape = Shape::from(&AttentionDesc::new(2, 1, 32, 1, Format::Q8_0));
    let mut profile = Profile::parse(&fs::read(&cache.file).unwrap()).unwrap();
    let fresh = profile.without_stale(device::portable().capabilities());
    let product = MatvecShape::from(&MatvecDesc::new(Format::F16, 40, 64));
    assert_eq!(fresh.all_shapes(), [AnyShape::Attention(shape), AnyShape::Matvec(product)]);
    profile.set_matvec(product, Entry::Untuned);
    profile.set(shape, 0, Entry::Untuned);
    assert_eq!(profile, Profile::parse(released.as_bytes()).unwrap());
    assert!(succeeds(&mut cache.command("info")).contains("4 shapes, 2 with stale entries"));
}

#[test]
fn a_product_is_tuned_and_saved_beside_the_other_shapes() {
    let cache = Cache::holding(&saved().to_string());
    let attempt = |budget| {
        let args = "tune matvec --format f32 --rows 50 --columns 32 --vectors 2 --start unroll=3";
        let output = cache.command(&format!("{args} --budget {budget} --show")).output().unwrap();
        output.status.success().then(|| Profile::parse(&output.stdout).unwrap())
    };
    let mut profile = [2, 6, 18, 54, 162].into_iter().find_map(attempt).unwrap();
    assert_eq!(Profile::parse(&fs::read(&cache.file).unwrap()).unwrap(), profile);
    let shape =
        MatvecShape::from(&MatvecDesc { vectors: 2, ..MatvecDesc::new(Format::F32, 50, 32) });
    assert_ne!(profile.get_matvec(&shape), Entry::Untuned);
    profile.set_matvec(shape, Entry::Untuned);
    assert_eq!(profile, saved());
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
        ("tune matvec", "name what to tune"),
        ("tune matvec --heads 2 --dk 32", "matvec takes --rows"),
        ("tune attention --rows 8 --columns 64", "attention takes --heads"),
        ("tune matvec --rows 8", "--columns"),
        ("tune matvec --rows 8 --columns 0", "columns is 0"),
        ("tune matvec --rows 8 --columns 64 --format q4_k", "256-element block"),
        ("tune matvec --rows 4000000000 --columns 4096", "use smaller sizes"),
        ("tune matvec --rows 8 --columns 64 --start q=2", "\"q\" is no"),
        ("tune --rows 8 --columns 64 --start lanes=3", "power of two"),
        ("tune --model Cargo.toml", "Cargo.toml"),
    ];
    for (args, cause) in cases {
        let message = fails(&mut cache.command(args));
        assert!(message.contains(cause), "{message}");
    }
}
