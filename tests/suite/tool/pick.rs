//! `wgquant pick`.

use std::process::Command;

use super::{fails, succeeds, wgquant};

fn pick(sku: &str, shape: &str) -> Command {
    let mut command = wgquant(["pick", "--sku", sku].into_iter().chain(shape.split(' ')));
    // With no back end allowed, any use of a GPU would fail.
    command.env("WGPU_BACKEND", "none");
    command
}

#[test]
fn the_answer_names_its_rule() {
    let shape = "--dtype f16 --dk 32 --dv 32 --kv-len 8192 --queries 4 --json";
    for sku in ["m1", "Apple M1", "APPLE m1"] {
        let answer = succeeds(&mut pick(sku, shape));
        assert_eq!(answer.trim(), r#"{"sku":"m1","q":2,"ne":4,"source":"sku_exact"}"#);
    }
    let answer = succeeds(&mut pick("m1", "--dtype Q4_0 --dk 128 --kv-len 100"));
    assert_eq!(answer.trim(), "m1: Q 1, NE 1 (short_cache)");
}

#[test]
fn an_unlisted_chip_reaches_the_family_rule() {
    let shape = "--dtype q4_0 --dk 128 --kv-len 8192";
    assert!(succeeds(&mut pick("generic", shape)).contains("(baseline)"));
    assert!(succeeds(pick("generic", shape).args(["--family", "9"])).contains("(family_"));
}

#[test]
fn unknown_names_are_errors_that_list_the_choices() {
    let message = fails(&mut pick("Apple M10", "--dtype f16 --dk 64 --kv-len 1"));
    assert!(message.contains("is no Apple SKU") && message.contains("m2_ultra"), "{message}");
    let message = fails(&mut pick("m1", "--dtype q9 --dk 64 --kv-len 1"));
    assert!(message.contains("is no format") && message.contains("Q4_0"), "{message}");
}

#[test]
fn a_closed_pipe_ends_the_tool_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = pick("m1", "--dtype f16 --dk 64 --kv-len 1").stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(141), &[][..]));
}
