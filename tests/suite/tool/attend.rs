//! `wgquant attend`, and the attention cells of `bench`.

use std::fs;

use wgquant::gguf::{Model, Value};
use wgquant::{AttentionCase, compare};

use super::{fails, succeeds, wgquant};
use crate::support::gguf::{Writer, ty};

const CASE: &str = "tests/data/attention/f16_d32_gqa4_q3_kv113_seq3_ragged.gguf";

#[test]
fn the_output_is_the_expected_array_in_numpy_order() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out.npy");
    let printed = succeeds(wgquant(["attend", CASE, "-o"]).arg(&out));
    assert!(printed.contains("kernel=") && printed.contains("NMSE"), "{printed}");

    let case = AttentionCase::read(&Model::open(CASE).unwrap()).unwrap();
    let array = npyz::NpyFile::new(fs::File::open(out).unwrap()).unwrap();
    assert_eq!(array.shape(), [3, 3, case.desc.heads.into(), 32]);
    let comparison = compare(&array.into_vec().unwrap(), &case.expected.unwrap(), 32).unwrap();
    assert!(comparison.within(1e-5), "{comparison}");
}

#[test]
fn an_unusual_alignment_and_a_long_key_change_nothing() {
    let (folder, model) = (tempfile::tempdir().unwrap(), Model::open(CASE).unwrap());
    let mut writer = Writer::unusual();
    for (key, value) in model.header().metadata() {
        writer = match value {
            Value::U32(n) if key != "general.alignment" => {
                writer.entry(key, ty::U32, n.to_le_bytes())
            }
            Value::F32(x) => writer.entry(key, ty::F32, x.to_le_bytes()),
            _ => writer,
        };
    }
    for tensor in model.header().tensors() {
        let (id, bytes) = (tensor.format().unwrap().id(), model.read(tensor).unwrap());
        writer = writer.tensor(&tensor.name, id, &tensor.dims, &bytes);
    }
    let (unusual, out) = (folder.path().join("case.gguf"), folder.path().join("out.npy"));
    fs::write(&unusual, writer.finish()).unwrap();
    let [found, expected] = [&*unusual, CASE.as_ref()].map(|case| {
        succeeds(wgquant(["attend"]).arg(case).arg("-o").arg(&out));
        fs::read(&out).unwrap()
    });
    assert_eq!(found, expected);
}

#[test]
fn a_failure_leaves_every_file_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let (case, out) = (folder.path().join("case.gguf"), folder.path().join("out.npy"));
    fs::copy(CASE, &case).unwrap();
    fs::write(&out, "old").unwrap();
    let refusals = [
        (
            fails(wgquant(["attend", "tests/data/dequant-golden.gguf", "-o"]).arg(&out)),
            "no attention case",
        ),
        (fails(wgquant(["attend", CASE, "--knobs", "ne=3", "-o"]).arg(&out)), "power of two"),
        (fails(wgquant(["attend", CASE, "-o"]).arg(out.with_extension("csv"))), "must end in .npy"),
        (fails(wgquant(["attend"]).arg(&case).arg("-o").arg(&case)), "overwrite the input"),
    ];
    for (message, cause) in refusals {
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(fs::read(&out).unwrap(), b"old");
    assert_eq!(fs::read(&case).unwrap(), fs::read(CASE).unwrap());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn bench_names_a_cell_after_its_flags() {
    let flags = "bench attention --warm-up 0 --heads 4 --kv-heads 2 --dk 32 --format q8_0 --v-format f16 \
                 --keys 100 --queries 3 --sequences 2 --token-major --window 50 --sinks --page-len 16";
    let table = succeeds(&mut wgquant(flags.split_whitespace()));
    assert!(
        table.contains("4x2x32/q8_0+f16/100/3/seq2/token-major/window50/sinks/page16"),
        "{table}"
    );
}

#[test]
fn bench_says_what_is_wrong_with_a_shape() {
    let cases = [
        ("gqa4/q8_0", "heads/format/keys/queries"),
        ("gqa5/q8_0/512/1", "as one of mha"),
        ("32x8x80/q8_0/512/1", "32-element block"),
        ("gqa4/q8_0/512/1/page0", "is none of"),
    ];
    for (name, cause) in cases {
        let message = fails(&mut wgquant(["bench", "attention", "--cell", name]));
        assert!(message.contains(cause), "{message}");
    }
    // Every listed name is read before any is left out.
    let message = fails(&mut wgquant(["bench", "--off-grid", "--only", "^$"]));
    assert!(message.contains("no cell matches"), "{message}");
}
