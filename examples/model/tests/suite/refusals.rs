//! Files that the model cannot run are refused by name.

use wgquant::gguf::Header;
use wgquant_model::{Config, Conversation, Tokenizer};

use crate::{TINY, load, tiny};

/// The tiny model's header, with the first `old` in the file changed to `new`.
fn edited(old: &str, new: &str) -> Header {
    let mut file = std::fs::read(TINY).unwrap();
    let at = file.windows(old.len()).position(|bytes| bytes == old.as_bytes()).unwrap();
    file[at..][..old.len()].copy_from_slice(new.as_bytes());
    Header::parse(&file, file.len() as u64).unwrap()
}

#[track_caller]
fn assert_refused<T>(result: anyhow::Result<T>, cause: &str) {
    let error = format!("{:#}", result.err().expect("it was accepted"));
    assert!(error.contains(cause), "{error}");
}

#[test]
fn other_architectures_and_vocabularies() {
    assert_refused(Config::new(&edited("llama", "qwen2")), "architecture \"qwen2\"");
    assert_refused(Tokenizer::new(&edited("gpt2", "bert")), "vocabulary \"bert\"");
    assert_refused(Tokenizer::new(&edited("llama-bpe", "starcoder")), "\"starcoder\"");
}

#[test]
fn sizes_and_tensors_that_do_not_fit() {
    let heads = |count| format!("head_count\x04\0\0\0{count}");
    assert_refused(Config::new(&edited(&heads('\x04'), &heads('\0'))), "head_count");
    for (old, new, cause) in [
        (&*heads('\x04'), &*heads('\x08'), "\"blk.0.attn_q.weight\" has the sizes [96, 128]"),
        ("rope_freqs.weight", "blk.0.attn_q.bias", "\"blk.0.attn_q.bias\" is not supported"),
        ("blk.1.ffn_up", "blk.2.ffn_up", "blk.1.ffn_up.weight"),
    ] {
        assert_refused(load(&edited(old, new), &tiny()), cause);
    }
}

#[test]
fn a_missing_or_broken_template() {
    let conversation = |old, new| Conversation::new(&edited(old, new), None);
    assert_refused(conversation("chat_template", "other_setting"), "no chat template");
    assert_refused(conversation("endfor", "endfox"), "not valid");
}
