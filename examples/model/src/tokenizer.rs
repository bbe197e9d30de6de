//! A file's byte-level BPE vocabulary, handed to the `kitoken` crate.

use std::collections::{HashMap, HashSet};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use kitoken::{
    Configuration, Fallback, Kitoken, Model, Regex, SpecialToken, SpecialTokenKind, Split,
    SplitBehavior, Token,
};
use wgquant::gguf::{Array, Header, Value};

/// How GPT-2 and Llama 3 cut text into words before merging.
const GPT2_WORDS: &str = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)";
const LLAMA3_WORDS: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";

/// Tokens that end a turn, though many files name only one of them as their end token.
const TURN_ENDS: [&str; 5] =
    ["<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>", "<|endoftext|>"];

/// Values of `tokenizer.ggml.token_type`.
const NORMAL: i32 = 1;
const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;

/// Turns text into a model's tokens, and back.
pub struct Tokenizer {
    encoder: Kitoken,
    /// What each token prints as.
    pieces: Vec<Vec<u8>>,
    start: Option<u32>,
    ends: Vec<u32>,
}

impl Tokenizer {
    /// Reads the vocabulary. A kind that is not supported is refused by name.
    pub fn new(header: &Header) -> Result<Self> {
        let kind = header.require("tokenizer.ggml.model", Value::as_str)?;
        ensure!(
            kind == "gpt2",
            "the vocabulary {kind:?} is not supported; only \"gpt2\", the byte-level BPE of Llama 3 and SmolLM, is"
        );
        let (patterns, starts) = match header.require("tokenizer.ggml.pre", Value::as_str)? {
            "llama-bpe" | "llama3" | "llama-v3" => (&[LLAMA3_WORDS][..], true),
            "smollm" => (&[r"\p{N}", GPT2_WORDS][..], false),
            "gpt-2" => (&[GPT2_WORDS][..], false),
            other => bail!(
                "the vocabulary's pre-tokenizer {other:?} is not supported; \"llama-bpe\", \"smollm\" and \"gpt-2\" are"
            ),
        };
        let starts =
            header.optional("tokenizer.ggml.add_bos_token", Value::as_bool)?.unwrap_or(starts);
        let id = |name| header.optional(&format!("tokenizer.ggml.{name}_token_id"), Value::as_int);
        let start = match starts {
            true => {
                Some(id("bos")?.context("the vocabulary calls for a start token, but names none")?)
            }
            false => None,
        };

        let Vocabulary { words, specials, pieces } = Vocabulary::new(header)?;
        let named_ends = specials
            .iter()
            .filter(|special| TURN_ENDS.iter().any(|end| end.as_bytes() == special.bytes));
        let ends = named_ends.map(|end| end.id).chain(id("eos")?).chain(id("eot")?).collect();
        let split = |pattern: &&str| {
            let pattern = Regex::new(pattern).map_err(|error| anyhow!("{error}"))?.into();
            Ok(Split::Pattern { pattern, behavior: SplitBehavior::Isolate })
        };
        let config = Configuration {
            split: patterns.iter().map(split).collect::<Result<_>>()?,
            // Some vocabularies lack a few control bytes. llama.cpp skips them too.
            fallback: vec![Fallback::Skip],
            ..Configuration::default()
        };
        let model = Model::BytePair { vocab: words, chars: false };
        let encoder = Kitoken::new(model, specials, config, Default::default())
            .context("the vocabulary is not valid")?;
        Ok(Self { encoder, pieces, start, ends })
    }

    /// The tokens of a prompt, in which a control token's name stands for that token.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.started(self.encoder.encode(text, true)?))
    }

    /// The tokens of a document, in which such a name is ordinary text.
    pub fn encode_plain(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.started(self.encoder.encode(text, false)?))
    }

    /// The bytes that `token` prints as: none for a control token. They may end inside a character.
    pub fn bytes(&self, token: u32) -> &[u8] {
        self.pieces.get(token as usize).map_or(&[], Vec::as_slice)
    }

    /// Whether the model ends its turn with `token`.
    pub fn ends_turn(&self, token: u32) -> bool {
        self.ends.contains(&token)
    }

    /// The token that every text begins with, if the model has one.
    pub(crate) fn start(&self) -> Option<u32> {
        self.start
    }

    /// Puts the start token first, unless a template already has.
    fn started(&self, mut tokens: Vec<u32>) -> Vec<u32> {
        if let Some(start) = self.start.filter(|start| tokens.first() != Some(start)) {
            tokens.insert(0, start);
        }
        tokens
    }
}

struct Vocabulary {
    /// The ordinary tokens, in the order of the merges that make them.
    words: Vec<Token>,
    specials: Vec<SpecialToken>,
    pieces: Vec<Vec<u8>>,
}

impl Vocabulary {
    fn new(header: &Header) -> Result<Self> {
        let names = header.require("tokenizer.ggml.tokens", Value::as_strings)?;
        let types =
            header.optional("tokenizer.ggml.token_type", |value| match value.as_array()? {
                Array::I32(types) => Some(types),
                _ => None,
            })?;
        let mut ranks = HashMap::new();
        for (rank, merge) in
            header.require("tokenizer.ggml.merges", Value::as_strings)?.iter().enumerate()
        {
            ranks.entry(merge.replacen(' ', "", 1)).or_insert(rank);
        }

        let alphabet = alphabet();
        let (mut ranked, mut specials, mut pieces) = (Vec::new(), Vec::new(), Vec::new());
        let mut seen = HashSet::new();
        for (id, name) in (0..).zip(names.iter()) {
            let ty = types.and_then(|types| types.get(id as usize)).copied().unwrap_or(NORMAL);
            let spelled: Option<Vec<u8>> =
                name.chars().map(|c| alphabet.get(&c).copied()).collect();
            let bytes = spelled.filter(|_| ty == NORMAL).unwrap_or_else(|| name.as_bytes().into());
            pieces.push(if matches!(ty, NORMAL | USER_DEFINED) {
                bytes.clone()
            } else {
                Vec::new()
            });
            if bytes.is_empty() || !seen.insert((ty == NORMAL, bytes.clone())) {
                continue;
            }
            let kind = match ty {
                NORMAL => {
                    ranked.push((ranks.get(&*name).unwrap_or(&usize::MAX), Token { id, bytes }));
                    continue;
                }
                CONTROL => SpecialTokenKind::Control,
                USER_DEFINED => SpecialTokenKind::Priority,
                _ => continue,
            };
            specials.push(SpecialToken {
                id,
                bytes,
                kind,
                ident: None,
                score: 0.0,
                extract: false,
            });
        }
        ensure!(!ranked.is_empty(), "the vocabulary has no ordinary token");
        ranked.sort_by_key(|(rank, _)| *rank);
        // Where one name begins another, the longer must be tried first.
        specials.sort_by_key(|special| std::cmp::Reverse(special.bytes.len()));
        Ok(Self { words: ranked.into_iter().map(|(_, token)| token).collect(), specials, pieces })
    }
}

/// The byte that each letter of a token's name stands for. Visible Latin-1 stands for itself, and
/// the other bytes have the letters from U+0100 on.
fn alphabet() -> HashMap<char, u8> {
    let (visible, hidden): (Vec<u8>, Vec<u8>) =
        (0..=u8::MAX).partition(|byte| matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..));
    let visible = visible.into_iter().map(|byte| (char::from(byte), byte));
    visible.chain(('\u{100}'..).zip(hidden)).collect()
}
