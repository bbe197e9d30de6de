//! The GGUF reader on files that are damaged, too large, or something else altogether.

use std::io::Cursor;

use wgquant::gguf::{self, Error, Header};

use crate::support::gguf::{Writer, array, string, ty};

#[track_caller]
fn assert_refused(file: &[u8], cause: &str) {
    let message = Header::read(Cursor::new(file)).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

/// A small file with every kind of field.
fn ordinary() -> Vec<u8> {
    let tokens = array(ty::STRING, 2, &[string("a"), string("bc")].concat());
    Writer::aligned(16)
        .entry("name", ty::STRING, string("model"))
        .entry("tokens", ty::ARRAY, tokens)
        .entry("nested", ty::ARRAY, array(ty::ARRAY, 1, &array(ty::U16, 2, &[7; 4])))
        .tensor("q", 2, &[32, 2], &[1; 36])
        .tensor("f", 0, &[3], &[2; 12])
        .finish()
}

#[test]
fn other_kinds_of_file_are_named() {
    assert_refused(b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\n", "Git LFS");
    assert_refused(&string(r#"{"__metadata__":{"format":"pt"}}"#), "safetensors");
    assert_refused(b"\n<!DOCTYPE html><html></html>", "web page");
    assert_refused(b"PK\x03\x04", r#"not a GGUF file: it starts with "PK\x03\x04""#);
    let with_version = |version: [u8; 4]| [b"GGUF", &version[..], &ordinary()[8..]].concat();
    assert_refused(&with_version(3u32.to_be_bytes()), "big-endian");
    assert_refused(&with_version(1u32.to_le_bytes()), "version 1 is not supported");
    assert_refused(&with_version(4u32.to_le_bytes()), "version 4 is not supported");
}

#[test]
fn truncation_at_every_byte_is_named() {
    let file = ordinary();
    for len in 0..file.len() {
        assert_refused(&file[..len], "truncated");
        match Header::parse(&file[..len], file.len() as u64) {
            Err(Error::NeedMore { prefix_len }) => assert!(prefix_len > len as u64),
            result => assert_eq!(result.unwrap().tensors().len(), 2),
        }
    }
}

#[test]
fn bad_metadata_is_named() {
    let entry = |key, type_id, value: &[u8]| Writer::default().entry(key, type_id, value);
    let alignment = |type_id, value: &[u8]| entry("general.alignment", type_id, value).finish();
    assert_refused(&alignment(ty::U32, &[0; 4]), "alignment\" is 0, neither");
    assert_refused(&alignment(ty::U32, &[12, 0, 0, 0]), "alignment\" is 12, neither");
    assert_refused(&alignment(ty::STRING, &string("32")), "alignment\" is not a u32");
    assert_refused(&entry("", 0, &[1]).finish(), "empty or repeated");
    assert_refused(&entry("a", 0, &[1]).entry("a", 0, [1]).finish(), "empty or repeated");
    assert_refused(&entry("a", 13, &[]).finish(), "unknown type 13");
    assert_refused(&entry("a", ty::ARRAY, &array(99, 0, &[])).finish(), "unknown type 99");
}

#[test]
fn bad_tensors_are_named() {
    let after_one = |name, type_id, dims: &[u64], offset| {
        let writer = Writer::default().tensor("first", 24, &[40], &[0; 4096]);
        writer.listing(name, type_id, dims, offset).finish()
    };
    assert_refused(&after_one("t", 31, &[32], 64), "Q4_0_4_4, which was removed");
    assert_refused(&after_one("t", 44, &[32], 64), "\"t\" has the unknown type 44");
    assert_refused(&after_one("t", 12, &[128, 2], 64), "Q4_K's 256-element block");
    assert_refused(&after_one("t", 0, &[1; 5], 64), "has 5 dimensions");
    assert_refused(&after_one("t", 0, &[1 << 32, 1 << 32], 64), "too large");
    assert_refused(&after_one("t", 0, &[0, 1 << 32, 1 << 32], 64), "too large");
    assert_refused(&after_one("t", 0, &[1 << 62], 64), "too large");
    assert_refused(&after_one("t", 0, &[8], u64::MAX - 31), "too large");
    assert_refused(&after_one("t", 0, &[1], u64::MAX - 31), "too large");
    assert_refused(&after_one("t", 0, &[1], 65), "off the alignment of 32");
    assert_refused(&after_one("t", 0, &[1], 32), "overlaps another");
    assert_refused(&after_one("first", 0, &[1], 64), "\"first\" is repeated");
    assert_refused(&after_one("\x1B[2J", 44, &[1], 64), r#""\u{1b}[2J""#);
}

#[test]
fn a_limit_is_enforced_before_anything_is_allocated() {
    let refuses = |file: Vec<u8>, expected: u64| {
        // The file claims to be huge, so that only the limit can stop the reader.
        let result = Header::parse(&file, u64::MAX);
        assert!(matches!(result, Err(Error::OverLimit { limit, .. }) if limit == expected));
    };
    let value = |type_id, value: &[u8]| Writer::default().entry("a", type_id, value).finish();
    refuses(value(ty::STRING, &(1u64 << 60).to_le_bytes()), gguf::MAX_HEADER_BYTES);
    for count in [gguf::MAX_HEADER_BYTES, 1 << 62, u64::MAX] {
        refuses(value(ty::ARRAY, &array(ty::U32, count, &[])), gguf::MAX_HEADER_BYTES);
        refuses(value(ty::ARRAY, &array(ty::STRING, count, &[])), gguf::MAX_HEADER_BYTES);
        refuses(value(ty::ARRAY, &array(ty::ARRAY, count, &[])), gguf::MAX_ENTRIES);
    }
    refuses(value(ty::ARRAY, &array(ty::ARRAY, 1, &[]).repeat(100)), gguf::MAX_NESTING);
    refuses(Writer::default().entry(&"k".repeat(65_536), 0, [0]).finish(), gguf::MAX_KEY_BYTES);
    let long_name = Writer::default().listing(&"t".repeat(257), 0, &[1], 0);
    refuses(long_name.finish(), gguf::MAX_NAME_BYTES);
    let counts = |counts: [u64; 2]| [&ordinary()[..8], bytemuck::bytes_of(&counts)].concat();
    refuses(counts([gguf::MAX_TENSORS + 1, 0]), gguf::MAX_TENSORS);
    refuses(counts([0, gguf::MAX_ENTRIES + 1]), gguf::MAX_ENTRIES);
}

#[test]
fn a_file_at_the_limits_loads() {
    let mut writer = Writer::default().entry(&"k".repeat(65_535), 0, [0]);
    for i in 1..gguf::MAX_ENTRIES {
        writer = writer.entry(&format!("{i:256}"), 0, [0]);
    }
    for i in 0..gguf::MAX_TENSORS {
        writer = writer.tensor(&i.to_string(), 24, &[1], &[0]);
    }
    let header = Header::read(Cursor::new(writer.finish())).unwrap();
    assert_eq!(header.metadata().len() as u64, gguf::MAX_ENTRIES);
    assert_eq!(header.tensors().len() as u64, gguf::MAX_TENSORS);
}

#[test]
fn a_mutated_file_is_refused_or_its_tensors_lie_within_it() {
    let (original, mut rng) = (ordinary(), fastrand::Rng::with_seed(1));
    let mut loaded = 0;
    for _ in 0..50_000 {
        let mut file = original.clone();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..file.len() - 8);
            match rng.u8(..4) {
                0 => file[at] = rng.u8(..),
                1 => file[at] = rng.u8(..14),
                2 => file[at..at + 8].copy_from_slice(&(u64::MAX >> rng.u8(..64)).to_le_bytes()),
                _ => drop(file.remove(at)),
            }
        }
        let Ok(header) = Header::parse(&file, file.len() as u64) else { continue };
        loaded += 1;
        for tensor in header.tensors() {
            assert!(tensor.range.end <= file.len() as u64);
            assert_eq!(tensor.rows() * tensor.row_len(), tensor.elements());
            if let Ok(format) = tensor.format() {
                assert_eq!(format.bytes_for(tensor.elements()), Ok(tensor.byte_len()));
            }
        }
    }
    assert!(loaded > 1000, "{loaded}");
}
