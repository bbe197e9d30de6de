//! The GGUF reader on ordinary files.

use std::fs;
use std::io::{Cursor, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use wgquant::Format;
use wgquant::gguf::{Array, Error, Header, Model, TensorType, Value};

use crate::support::gguf::{Writer, array, bytes, string, ty};

fn read(file: &[u8]) -> Header {
    Header::read(Cursor::new(file)).unwrap()
}

fn data<'a>(file: &'a [u8], name: &str) -> &'a [u8] {
    let range = read(file).tensor(name).unwrap().range.clone();
    &file[range.start as usize..range.end as usize]
}

#[test]
fn every_metadata_type_loads_alone_and_in_an_array() {
    macro_rules! case {
        ($id:literal, $variant:ident, $x:expr) => {
            ($id, $x.to_le_bytes().to_vec(), Value::$variant($x), Array::$variant(vec![$x; 2]))
        };
    }
    for (id, stored, value, pair) in [
        case!(0, U8, 200u8),
        case!(1, I8, -100i8),
        case!(2, U16, 60_000u16),
        case!(3, I16, -30_000i16),
        case!(4, U32, u32::MAX - 1),
        case!(5, I32, i32::MIN + 1),
        case!(6, F32, 0.1f32),
        (7, vec![1], Value::Bool(true), Array::Bool(vec![true; 2])),
        case!(10, U64, u64::MAX - 1),
        case!(11, I64, i64::MIN + 1),
        case!(12, F64, 0.1f64),
    ] {
        let stored_pair = array(id, 2, &stored.repeat(2));
        let writer = Writer::default()
            .entry("one", id, &stored)
            .entry("pair", ty::ARRAY, &stored_pair)
            .entry("nested", ty::ARRAY, array(ty::ARRAY, 1, &stored_pair));
        let header = read(&writer.finish());
        assert_eq!(header.metadata()["one"], value);
        assert_eq!(header.require("pair", Value::as_array).unwrap(), &pair);
        assert_eq!(header.metadata()["nested"], Value::Array(Array::Array(vec![pair])));
    }
}

#[test]
fn strings_load_even_when_they_are_not_utf8() {
    let tokens = [string("né"), string(""), string(b"\xE2\x96")].concat();
    let writer = Writer::default().entry("name", ty::STRING, string(b"caf\xE9 \xC3\xA9")).entry(
        "tokens",
        ty::ARRAY,
        array(ty::STRING, 3, &tokens),
    );
    let header = read(&writer.finish());
    assert_eq!(header.require("name", Value::as_str).unwrap(), "caf? é");
    let tokens = header.require("tokens", Value::as_strings).unwrap();
    assert!(tokens.iter().eq(["né", "", "\u{FFFD}"]));
    assert_eq!((tokens.bytes(2), tokens.bytes(3)), (Some(&b"\xE2\x96"[..]), None));
}

#[test]
fn a_lookup_names_the_key_at_fault() {
    let header = read(&Writer::default().entry("n", ty::I32, 300i32.to_le_bytes()).finish());
    assert_eq!(header.require("n", Value::as_int::<u64>).unwrap(), 300);
    assert_eq!(header.require("n", Value::as_f32).unwrap(), 300.0);
    assert_eq!(header.optional("absent", Value::as_bool).unwrap(), None);
    let message = |key| header.require(key, Value::as_int::<u8>).unwrap_err().to_string();
    assert!(message("n").contains("\"n\" has a value of the wrong type, or out of range"));
    assert!(message("absent").contains("\"absent\" is missing"));
    assert!(matches!(header.tensor("absent"), Err(Error::NoTensor(_))));
}

#[test]
fn both_versions_and_any_alignment_load() {
    for version in [2, 3] {
        for alignment in [1, 2, 8, 24, 32, 40, 64, 1000, 4096] {
            let writer = Writer::aligned(alignment).tensor("a", 24, &[3], b"abc");
            let mut file = writer.tensor("b", 24, &[2], b"de").finish();
            file[4] = version;
            assert_eq!((data(&file, "a"), data(&file, "b")), (&b"abc"[..], &b"de"[..]));
        }
    }
}

#[test]
fn tensors_of_every_rank_and_plain_type_load() {
    let file = Writer::default()
        .tensor("scalar", 28, &[], &[1; 8])
        .tensor("empty", 0, &[0, 5], &[])
        .tensor("i8", 24, &[3], &[2; 3])
        .tensor("i16", 25, &[3, 2], &[3; 12])
        .tensor("i32", 26, &[1, 2, 3], &[4; 24])
        .tensor("i64", 27, &[1, 1, 1, 2], &[5; 16])
        .tensor("q", 2, &[32, 2, 3, 4], &[6; 432])
        .listing("past the end", 2, &[32, 0], 1024)
        .finish();
    let header = read(&file);
    let seen = header.tensors().iter().map(|tensor| {
        let bytes = data(&file, &tensor.name);
        (tensor.ty, tensor.row_len(), tensor.rows(), bytes.len(), bytes.last().copied())
    });
    let expected = [
        (TensorType::F64, 1, 1, 8, Some(1)),
        (TensorType::Format(Format::F32), 0, 5, 0, None),
        (TensorType::I8, 3, 1, 3, Some(2)),
        (TensorType::I16, 3, 2, 12, Some(3)),
        (TensorType::I32, 1, 6, 24, Some(4)),
        (TensorType::I64, 1, 2, 16, Some(5)),
        (TensorType::Format(Format::Q4_0), 32, 24, 432, Some(6)),
        (TensorType::Format(Format::Q4_0), 32, 0, 0, None),
    ];
    assert_eq!(seen.collect::<Vec<_>>(), expected);
    assert!(header.tensor("i16").unwrap().format().unwrap_err().to_string().contains("holds I16"));
}

#[test]
fn a_large_vocabulary_is_read_in_a_few_slices() {
    let tokens: Vec<u8> = (0..250_000).flat_map(|i| string(format!("token {i}"))).collect();
    let file = Writer::default()
        .entry("tokens", ty::ARRAY, array(ty::STRING, 250_000, &tokens))
        .tensor("weights", 24, &[16 << 20], &vec![0; 16 << 20])
        .finish();
    let (mut len, mut attempts) = (0, 0);
    let header = loop {
        attempts += 1;
        match Header::parse(&file[..len], file.len() as u64) {
            Err(Error::NeedMore { prefix_len }) => len = prefix_len as usize,
            result => break result.unwrap(),
        }
    };
    assert!(attempts <= 5 && len < 2 * tokens.len(), "{attempts} attempts, {len} bytes");
    assert_eq!(header, read(&file));
    let vocabulary = header.require("tokens", Value::as_strings).unwrap();
    assert_eq!(vocabulary.iter().last().unwrap(), "token 249999");
}

#[test]
fn a_tensor_past_four_gibibytes_gives_its_own_bytes() {
    const FAR: u64 = (1 << 32) + 64;
    let start = Writer::default().listing("big", 24, &[FAR], 0).listing("far", 24, &[3], FAR);
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&start.finish()).unwrap();
    file.seek(SeekFrom::Current(FAR as i64 - 2)).unwrap();
    file.write_all(b"yzabc").unwrap();

    let model = Model::open(file.path()).unwrap();
    assert_eq!(bytes(&model, "far"), b"abc");
    let (big, mut end) = (model.header().tensor("big").unwrap(), [0; 2]);
    model.read_into(big, FAR - 2, &mut end).unwrap();
    assert_eq!(&end, b"yz");
    assert!(model.read_into(big, FAR - 1, &mut end).is_err());
    file.as_file().set_len(1000).unwrap();
    assert!(model.read_into(big, FAR - 2, &mut end).unwrap_err().to_string().contains("truncated"));
}

/// Writes a model in three parts, the first of which has only metadata.
fn split_model(folder: &Path) -> Vec<PathBuf> {
    let parts = [
        Writer::part(0, 3, 2).entry("general.name", ty::STRING, string("split")),
        Writer::part(1, 3, 2).tensor("a", 24, &[1], b"a"),
        Writer::part(2, 3, 2).tensor("b", 24, &[2], b"bb"),
    ];
    let write = |(part, number): (&Writer, u32)| {
        let path = folder.join(format!("my-model-0000{number}-of-00003.gguf"));
        fs::write(&path, part.finish()).unwrap();
        path
    };
    parts.iter().zip(1..).map(write).collect()
}

#[test]
fn a_split_model_opens_from_any_part() {
    let folder = tempfile::tempdir().unwrap();
    let paths = split_model(folder.path());
    for path in &paths {
        let model = Model::open(path).unwrap();
        assert_eq!(model.paths(), paths);
        assert_eq!(model.header().require("general.name", Value::as_str).unwrap(), "split");
        assert_eq!([bytes(&model, "a"), bytes(&model, "b")].concat(), b"abb");
    }
    let merged = folder.path().join("merged.gguf");
    fs::write(&merged, Writer::part(0, 0, 0).finish()).unwrap();
    assert_eq!(Model::open(&merged).unwrap().paths(), [merged]);
}

#[test]
fn a_broken_split_model_names_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let paths = split_model(folder.path());
    let message = |path| Model::open(path).unwrap_err().to_string();
    for (last, cause) in [
        (Writer::part(1, 3, 2), "part 3 of 3 says that it is 2 of 3"),
        (Writer::part(2, 3, 2), "they hold 1 tensors, not 2"),
        (Writer::part(2, 3, 2).tensor("a", 24, &[1], b"a"), "\"a\" is repeated"),
        (Writer::part(2, 3, 2).listing("b", 24, &[9], 0), "00003.gguf\": the file is truncated"),
    ] {
        fs::write(&paths[2], last.finish()).unwrap();
        assert!(message(&paths[0]).contains(cause), "{}", message(&paths[0]));
    }
    let renamed = folder.path().join("renamed.gguf");
    fs::rename(&paths[1], &renamed).unwrap();
    assert!(message(&paths[0]).contains("part 2 of 3 of this split model is missing"));
    assert!(message(&renamed).contains("not named like NAME-00001-of-00003.gguf"));
    let first_alone = Header::join([Ok(read(&fs::read(&paths[0]).unwrap()))]);
    assert!(first_alone.unwrap_err().to_string().contains("there are 1 parts, not 3"));
}
