//! `wgquant dequant`.

use std::fs;
use std::path::Path;
use std::process::Command;

use safetensors::{Dtype, SafeTensors};
use wgquant::{Format, cpu, sample};

use super::{fails, succeeds, wgquant};
use crate::dequantize::assert_decoded;
use crate::support::gguf::Writer;

/// The tool, run in `folder`.
fn dequant(folder: &Path, args: &str) -> Command {
    let mut command = wgquant(["dequant"].into_iter().chain(args.split(' ')));
    command.current_dir(folder);
    command
}

/// Adds a random tensor, and gives its values.
fn add(writer: Writer, name: &str, format: Format, dims: &[u64]) -> (Writer, Vec<f32>) {
    let blocks = sample::blocks(format, 4, dims.iter().product()).unwrap();
    (writer.tensor(name, format.id(), dims, &blocks), cpu::dequantize(format, &blocks).unwrap())
}

#[test]
fn a_split_model_of_every_kind_of_tensor_becomes_safetensors() {
    let folder = tempfile::tempdir().unwrap();
    // The first tensor takes more chunks than there are workers, and its last chunk is short.
    let (first, long) = add(Writer::part(0, 2, 6), "long", Format::Q4_0, &[96, 1001, 111]);
    let (first, odd) =
        add(first.tensor("bytes", 24, &[3], &[1, 2, 255]), "odd", Format::BF16, &[7]);
    let (second, same) = add(Writer::part(1, 2, 6), "same", Format::F16, &[3, 1, 2, 5]);
    let second = second.tensor("empty", 2, &[32, 0], &[]);
    let second = second.tensor("double", 28, &[1], &0.1f64.to_le_bytes());
    fs::write(folder.path().join("m-00001-of-00002.gguf"), first.finish()).unwrap();
    fs::write(folder.path().join("m-00002-of-00002.gguf"), second.finish()).unwrap();
    succeeds(&mut dequant(folder.path(), "m-00002-of-00002.gguf --dtype F16 -o m.safetensors"));

    let file = fs::read(folder.path().join("m.safetensors")).unwrap();
    let tensors = SafeTensors::deserialize(&file).unwrap();
    let tensor = |name, dtype, shape: &[usize]| {
        let view = tensors.tensor(name).unwrap();
        assert_eq!((view.dtype(), view.shape()), (dtype, shape), "{name}");
        view.data()
    };
    assert_eq!(tensors.len(), 6);
    assert_decoded("long", Format::F16, tensor("long", Dtype::F16, &[111, 1001, 96]), &long);
    assert_decoded("odd", Format::F16, tensor("odd", Dtype::F16, &[7]), &odd);
    assert_decoded("same", Format::F16, tensor("same", Dtype::F16, &[5, 2, 1, 3]), &same);
    assert_eq!(tensor("bytes", Dtype::I8, &[3]), [1, 2, 255]);
    assert_eq!(tensor("double", Dtype::F64, &[1]), 0.1f64.to_le_bytes());
    assert!(tensor("empty", Dtype::F16, &[0, 32]).is_empty());
}

#[test]
fn one_tensor_becomes_npy() {
    let folder = tempfile::tempdir().unwrap();
    let (model, values) = add(Writer::default(), "w", Format::IQ2_XS, &[512, 3]);
    fs::write(folder.path().join("m.gguf"), model.tensor("n", 24, &[1], &[0]).finish()).unwrap();
    succeeds(&mut dequant(folder.path(), "m.gguf --tensor w --tensor w --portable -o w.NPY"));
    let file = npyz::NpyFile::new(fs::File::open(folder.path().join("w.NPY")).unwrap()).unwrap();
    assert_eq!(file.shape(), [3, 512]);
    assert_eq!(file.into_vec::<f32>().unwrap(), values);
}

#[test]
fn an_unusual_alignment_and_a_long_key_change_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (model, _) = add(Writer::unusual(), "first", Format::Q4_0, &[32]);
    let (model, values) = add(model, "w", Format::Q6_K, &[256, 3]);
    fs::write(folder.path().join("m.gguf"), model.finish()).unwrap();
    succeeds(&mut dequant(folder.path(), "m.gguf --tensor w -o w.npy"));
    let file = npyz::NpyFile::new(fs::File::open(folder.path().join("w.npy")).unwrap()).unwrap();
    assert_eq!(file.into_vec::<f32>().unwrap(), values);
}

#[test]
fn a_refusal_names_its_cause_and_leaves_the_files_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (model, _) = add(Writer::default(), "w", Format::Q8_0, &[32]);
    let model = add(model, "__metadata__", Format::Q8_0, &[32]).0.finish();
    let files = [("m.npy", &model[..]), ("cut.gguf", &model[..model.len() - 1]), ("o.npy", b"old")];
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    for (args, cause) in [
        ("m.npy -o o.npy", "holds one tensor, not 2"),
        ("m.npy --tensor w --dtype bf16 -o o.npy", "NumPy has no bf16"),
        ("m.npy --tensor x -o o.npy", "\"x\""),
        ("m.npy -o o.bin", ".safetensors or .npy"),
        ("m.npy -o o.safetensors", "reserves"),
        ("m.npy --tensor w -o m.npy", "overwrite the input"),
        ("cut.gguf --tensor w -o o.npy", "cut.gguf"),
    ] {
        let message = fails(&mut dequant(folder.path(), args));
        assert!(message.contains(cause), "{args}: {message}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), files.len());
    for (name, bytes) in files {
        assert_eq!(fs::read(folder.path().join(name)).unwrap(), bytes);
    }
}
