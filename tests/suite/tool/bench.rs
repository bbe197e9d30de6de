//! `wgquant bench`, on shapes small enough for a software driver. No test depends on a time.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{fails, succeeds, wgquant};

/// The tool, run in `folder` against `peers`.
fn bench(folder: &Path, peers: &[u8], args: &str) -> Command {
    fs::write(folder.join("peers.csv"), peers).unwrap();
    let fixed = "bench --warm-up 0 --rows 8 --columns 64 --against peers.csv";
    let mut command = wgquant(fixed.split(' ').chain(args.split(' ')));
    command.current_dir(folder);
    command
}

#[test]
fn cells_are_saved_and_compared_with_a_file_from_a_spreadsheet() {
    let folder = tempfile::tempdir().unwrap();
    let peers = "\u{feff}peer,operation,cell,us,gb_per_s\r\nslow,matvec,q4_0/8x64,9,1\r\n\
                 \"fast\x1b\",matvec,q4_0/8x64, 2.5 ,1\r\nunable,matvec,q4_0/8x64,,\r\n,,,,\r\n";
    let args = "dequant matvec quantize --only ^q4_0/8 --knobs unroll=2 --csv out.csv";
    let report = succeeds(&mut bench(folder.path(), peers.as_bytes(), args));
    assert!(report.contains("fast\\u{1b}, 2.5 us") && report.contains("x the fastest"), "{report}");

    let saved = fs::read_to_string(folder.path().join("out.csv")).unwrap();
    let starts = saved.lines().map(|line| line.rsplitn(3, ',').last().unwrap());
    let rows = ["dequant", "matvec", "quantize"].map(|name| format!("wgquant,{name},q4_0/8x64"));
    assert_eq!(starts.collect::<Vec<_>>(), ["peer,operation,cell", &rows[0], &rows[1], &rows[2]]);
}

#[test]
fn matmul_cells_are_named_by_their_shape_and_tokens() {
    let folder = tempfile::tempdir().unwrap();
    let peers = b"peer,operation,cell,us,tflop_per_s\nPeer,matmul,q4_0/8x64/30,2.5,1\n";
    let args = "matmul --portable --format q4_0 --tokens 1,30";
    let report = succeeds(&mut bench(folder.path(), peers, args));
    assert!(report.contains("q4_0/8x64/1 ") && report.contains("Peer, 2.5 us"), "{report}");
}

#[test]
fn peers_may_have_capitals_and_lines_of_spaces() {
    let folder = tempfile::tempdir().unwrap();
    for peers in [
        "peer,operation,cell,us\nPeer,MatVec,Q4_0/8x64,2.5\n",
        "Peer,Operation,Cell,US\nPeer,matvec,q4_0/8x64,2.5\n",
        "  \npeer,operation,cell,us\n \t \nPeer,matvec,q4_0/8x64,2.5\n   ",
    ] {
        let report = succeeds(&mut bench(folder.path(), peers.as_bytes(), "matvec --format q4_0"));
        assert!(report.contains("Peer, 2.5 us"), "{peers:?}: {report}");
    }
}

#[test]
fn sizes_that_no_machine_could_check_are_refused() {
    let cache = tempfile::tempdir().unwrap();
    for args in [
        "bench attention --keys 100000000",
        "bench attention --keys 100000000 --kv-heads 1 --window 128",
        "bench attention --queries 100000000",
        "bench attention --queries 200000 --keys 200000 --heads 1 --kv-heads 1 --causal",
        "bench attention --heads 100000000",
        "bench attention --sequences 100000 --keys 1000 --page-len 8",
        "bench dequant --format q4_0 --rows 4000000000",
        "bench matvec --format f32 --rows 1 --columns 268435456 --vectors 8",
        "bench matmul --portable --format q4_0 --rows 1000000 --columns 32 --tokens 1000000",
        "bench quantize --format q4_0 --rows 100000000",
        "tune --heads 8 --dk 128 --sequences 100000",
        "tune --heads 8 --dk 128 --queries 100000000",
        "tune --heads 100000000 --dk 128",
    ] {
        let quick = args.starts_with("bench").then_some("--warm-up=0");
        let mut command = wgquant(args.split(' ').chain(quick));
        let message = fails(command.env("XDG_CACHE_HOME", cache.path()));
        assert!(message.contains("use smaller sizes"), "{args}: {message}");
    }
}

#[test]
fn a_refusal_names_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    let good = "peer,operation,cell,us\na,matvec,q4_0,1.5\n";
    let utf16 = format!("\u{feff}{good}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (peers, args, cause) in [
        (good.replace(',', ";").into_bytes(), "matvec", "with commas between them"),
        (utf16, "matvec", "UTF-8"),
        (good.replace("1.5", "\"1,5\"").into(), "matvec", "line: 2"),
        (good.replace("1.5", "-1").into(), "matvec", "a time of -1"),
        (good.replace(",1.5", "").into(), "matvec", "line 2 has 3 fields"),
        (good.into(), "matvec --csv peers.csv", "overwrite the input"),
        (good.into(), "matvec --only nothing", "no cell matches"),
        (good.into(), "matvec --knobs q=2", "\"q\" is no"),
        (good.into(), "attention matvec --knobs rounds=2", "\"rounds\" is no"),
        (good.into(), "matvec --format q4_0 --knobs lanes=3", "lanes is 3"),
        (good.into(), "matvec --format q4_k", "256-element block"),
    ] {
        let message = fails(&mut bench(folder.path(), &peers, args));
        assert!(message.contains(cause), "{args}: {message}");
    }
}
