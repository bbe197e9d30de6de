//! Perplexity, by the method of llama.cpp's `llama-perplexity`.

use anyhow::{Result, ensure};

use crate::sampler::NOT_FINITE;
use crate::{Llama, Tokenizer};

/// A text's score so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Perplexity {
    /// The tokens that were scored.
    pub tokens: usize,
    /// The sum of their negative log-likelihoods.
    surprise: f64,
}

impl Perplexity {
    /// The perplexity.
    pub fn value(&self) -> f64 {
        (self.surprise / self.tokens as f64).exp()
    }
}

impl Llama {
    /// Cuts `text` into chunks that fill the context, and scores the second half of each.
    ///
    /// `each` sees the score after every chunk, with the number of chunks in all.
    pub async fn perplexity(
        &mut self,
        tokenizer: &Tokenizer,
        text: &str,
        mut each: impl FnMut(Perplexity, usize),
    ) -> Result<Perplexity> {
        let (mut tokens, len) = (tokenizer.encode_plain(text)?, self.capacity());
        let count = tokens.len();
        ensure!(count >= len, "the text has {count} tokens, fewer than the context's {len}");
        let mut score = Perplexity::default();
        for chunk in tokens.chunks_exact_mut(len) {
            chunk[0] = tokenizer.start().unwrap_or(chunk[0]);
            self.check(chunk)?;
            let mut targets = chunk[len / 2 + 1..].iter();
            let mut finite = true;
            let add = |logits: &[f32]| {
                finite &= logits.iter().all(|logit| logit.is_finite());
                if let Some(&target) = targets.next() {
                    score.surprise += log_sum_exp(logits) - f64::from(logits[target as usize]);
                    score.tokens += 1;
                }
            };
            self.logits(chunk, len / 2, add).await?;
            ensure!(finite, NOT_FINITE);
            each(score, count / len);
        }
        Ok(score)
    }
}

fn log_sum_exp(logits: &[f32]) -> f64 {
    let peak = logits.iter().copied().fold(f32::MIN, f32::max);
    f64::from(peak) + logits.iter().map(|logit| f64::from((logit - peak).exp())).sum::<f64>().ln()
}
