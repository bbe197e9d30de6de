//! Generated tokens as a stream of text, with their speed.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use web_time::Instant;

use crate::{Generation, Llama, Sampling, Tokenizer};

/// Why a reply ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The model ended its turn.
    Finished,
    /// It reached the limit on its tokens.
    Limit,
    /// The context is full.
    ContextFull,
}

/// How fast a reply came.
#[derive(Clone, Copy, Debug, Default)]
pub struct Speed {
    /// The tokens of the prompt that were not in the cache, and the time until the first new token.
    pub prompt: (usize, Duration),
    /// The tokens after the first, and the time that they took.
    pub decode: (usize, Duration),
}

impl fmt::Display for Speed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rate = |(tokens, took): (usize, Duration)| {
            format!(
                "{tokens} tokens at {:.1} tokens/s",
                tokens as f64 / took.as_secs_f64().max(1e-6)
            )
        };
        write!(f, "prompt: {}; decode: {}", rate(self.prompt), rate(self.decode))
    }
}

/// The text that follows a prompt. Drop it to stop.
pub struct Reply<'a> {
    generation: Generation<'a>,
    tokenizer: &'a Tokenizer,
    tokens: Vec<u32>,
    /// The start of a character that the next token completes.
    unfinished: Vec<u8>,
    /// How it ends if the model does not end it.
    cut: Ending,
    ending: Option<Ending>,
    started: Instant,
    speed: Speed,
}

impl Llama {
    /// [`Llama::generate`] as text, which also stops where the model ends its turn.
    pub async fn reply<'a>(
        &'a mut self,
        tokenizer: &'a Tokenizer,
        prompt: &[u32],
        sampling: Sampling,
        limit: usize,
    ) -> Result<Reply<'a>> {
        let fits = prompt.len().saturating_add(limit) <= self.capacity() + 1;
        Ok(Reply {
            started: Instant::now(),
            generation: self.generate(prompt, sampling, limit).await?,
            tokenizer,
            tokens: Vec::new(),
            unfinished: Vec::new(),
            cut: if fits { Ending::Limit } else { Ending::ContextFull },
            ending: None,
            speed: Speed::default(),
        })
    }
}

impl Reply<'_> {
    /// The next piece of text, which may be empty, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<String>> {
        if self.ending.is_some() {
            return Ok(None);
        }
        let Some(token) = self.generation.next().await? else {
            self.ending = Some(self.cut);
            return Ok(None);
        };
        let elapsed = self.started.elapsed();
        match self.tokens.len() {
            0 => self.speed.prompt = (self.generation.new_tokens, elapsed),
            count => self.speed.decode = (count, elapsed - self.speed.prompt.1),
        }
        self.tokens.push(token);
        if self.tokenizer.ends_turn(token) {
            self.ending = Some(Ending::Finished);
            return Ok(None);
        }
        self.unfinished.extend(self.tokenizer.bytes(token));
        Ok(Some(take_characters(&mut self.unfinished)))
    }

    /// The tokens so far.
    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    /// Why it ended, if it has.
    pub fn ending(&self) -> Option<Ending> {
        self.ending
    }

    /// The speed so far.
    pub fn speed(&self) -> Speed {
        self.speed
    }
}

/// Takes all of `bytes` as text, except a last character that more bytes could complete.
fn take_characters(bytes: &mut Vec<u8>) -> String {
    let tail = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let incomplete = str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
    let end = bytes.len() - if incomplete { tail.len() } else { 0 };
    String::from_utf8_lossy(bytes.drain(..end).as_slice()).into_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_character_waits_for_its_last_byte() {
        let mut bytes = Vec::new();
        let pieces = [&b"a\xE2\x82"[..], b"\xAC", b"\xFF", b"\xE2", b"b"].map(|piece| {
            bytes.extend(piece);
            super::take_characters(&mut bytes)
        });
        assert_eq!(pieces, ["a", "€", "\u{FFFD}", "", "\u{FFFD}b"]);
    }
}
