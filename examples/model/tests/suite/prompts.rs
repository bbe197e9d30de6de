//! How a prompt is cut into steps makes no difference to the logits.

use pollster::block_on;
use wgquant_model::Llama;

use crate::{Overwritten, load, tiny};

const NMSE: f32 = 1e-5;

/// The logits that follow each token of `text`, from `first` on.
fn logits(model: &mut Llama, text: &[u32], first: usize) -> Vec<Vec<f32>> {
    let mut rows = Vec::new();
    block_on(model.logits(text, first, |row| rows.push(row.to_vec()))).unwrap();
    rows
}

fn nmse(found: &[f32], expected: &[f32]) -> f32 {
    let error: f32 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    error / expected.iter().map(|x| x * x).sum::<f32>()
}

#[test]
fn prompts_of_any_length_match_single_tokens() {
    // Token 0 is not in the text. It leaves NaNs wherever a step's padding goes.
    let (file, value) = (tiny(), f32::from_bits(0x7fff_7fff));
    let damaged = Overwritten { file: &file, tensor: "token_embd.weight", value, floats: 1 };
    let model = &mut load(file.header(), &damaged).unwrap();
    let full = model.capacity();
    let text = Vec::from_iter((0..full as u32).map(|at| 1 + at * 37 % 599));
    let expected = Vec::from_iter((0..full).flat_map(|at| logits(model, &text[..=at], at)));

    // The cache holds `kept` tokens, those up to `first` are the prompt, and the rest are scored.
    let prompts = [1, 2, 31, 32, 33, full - 1].map(|len| (0, len, len + 1));
    for (kept, first, end) in
        prompts.into_iter().chain([(5, full - 1, full), (0, 2, 41), (0, 0, full)])
    {
        assert!(logits(model, &vec![0; full], full - 1)[0][0].is_nan());
        logits(model, &text[..kept], kept);
        let found = logits(model, &text[..end], first);
        assert_eq!(found.len(), end - first);
        for (at, row) in (first..).zip(&found) {
            let error = nmse(row, &expected[at]);
            assert!(error <= NMSE, "token {at} after {kept} and {first}: NMSE {error:e}");
        }
    }
}
