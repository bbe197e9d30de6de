//! Choosing tokens on the GPU, and reusing the cache.

use pollster::block_on;
use wgquant_model::{Ending, Llama, Sampling, Tokenizer};

use crate::{Overwritten, likeliest, load, log_probabilities, tiny};

const PROMPT: [u32; 11] = [596, 51, 408, 265, 322, 77, 578, 220, 50, 79, 322];

/// Up to `taken` tokens of a generation that has no limit of its own.
fn generate(
    model: &mut Llama,
    prompt: &[u32],
    sampling: Sampling,
    taken: usize,
) -> anyhow::Result<Vec<u32>> {
    let mut generation = block_on(model.generate(prompt, sampling, usize::MAX))?;
    std::iter::from_fn(|| block_on(generation.next()).transpose()).take(taken).collect()
}

#[test]
fn greedy_tokens_are_the_likeliest_whatever_the_cache_held() {
    let file = tiny();
    let model = &mut load(file.header(), &file).unwrap();
    let tokens = generate(model, &PROMPT, Sampling::GREEDY, 12).unwrap();
    let text = [&PROMPT[..], &tokens].concat();
    for known in [0, 12, 11, 5] {
        let prompt = &text[..PROMPT.len() + known];
        let more = generate(model, prompt, Sampling::GREEDY, 13 - known).unwrap();
        assert_eq!(more[..12 - known], tokens[known..]);
    }
    generate(model, &[596, 1, 2], Sampling::GREEDY, 20).unwrap();
    let rows = log_probabilities(model, &text, PROMPT.len() - 1);
    assert_eq!(Vec::from_iter(rows[..12].iter().map(|row| likeliest(row) as u32)), tokens);
}

#[test]
fn draws_follow_the_softmax_above_min_p() {
    const DRAWS: u32 = 400;
    let (file, sampling) = (tiny(), Sampling { temperature: 2.0, min_p: 0.05, seed: 0 });
    let model = &mut load(file.header(), &file).unwrap();
    let row = log_probabilities(model, &PROMPT, PROMPT.len() - 1).remove(0);
    let lowest = row[likeliest(&row)] + sampling.min_p.ln();
    let weight = |&x: &f32| if x >= lowest { (x / sampling.temperature).exp() } else { 0.0 };
    let total: f32 = row.iter().map(weight).sum();
    assert!(row.iter().filter(|&&x| x >= lowest).count() >= 3);

    let mut counts = vec![0.0; row.len()];
    for seed in 0..DRAWS {
        counts[generate(model, &PROMPT, Sampling { seed, ..sampling }, 1).unwrap()[0] as usize] +=
            1.0;
    }
    for (x, count) in row.iter().zip(counts) {
        let expected = DRAWS as f32 * weight(x) / total;
        assert!((count - expected).abs() <= 4.0 * expected.sqrt(), "{count}, not {expected}");
    }
    let [first, again] = [(); 2].map(|()| generate(model, &PROMPT, sampling, 8).unwrap());
    assert_eq!(first, again);
}

#[test]
fn a_reply_stops_at_its_limit_or_the_end_of_the_context() {
    let file = tiny();
    let model = &mut load(file.header(), &file).unwrap();
    let tokenizer = Tokenizer::new(file.header()).unwrap();
    for (limit, len, ending) in
        [(0, 0, Ending::Limit), (4, 4, Ending::Limit), (5, 4, Ending::ContextFull)]
    {
        let mut reply =
            block_on(model.reply(&tokenizer, &[7; 125], Sampling::GREEDY, limit)).unwrap();
        while block_on(reply.next()).unwrap().is_some() {}
        assert_eq!((reply.tokens().len(), reply.ending()), (len, Some(ending)));
    }
    for (prompt, cause) in [(&[7; 129][..], "holds 128"), (&[], "empty"), (&[600], "token 600")] {
        let error = generate(model, prompt, Sampling::GREEDY, 1).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn one_weight_that_is_not_a_number_is_an_error() {
    let file = tiny();
    // The first spoils a single logit, and the others must pass through products and the cache.
    for tensor in ["output.weight", "blk.0.attn_k.weight", "blk.0.ffn_up.weight"] {
        // Its lower half is a NaN too, as a block's scale.
        let value = f32::from_bits(0x7fff_7fff);
        let damaged = Overwritten { file: &file, tensor, value, floats: 1 };
        let model = &mut load(file.header(), &damaged).unwrap();
        for sampling in [Sampling::GREEDY, Sampling::CHAT] {
            let error = generate(model, &PROMPT, sampling, 1).unwrap_err().to_string();
            assert!(error.contains("not numbers"), "{tensor}: {error}");
        }
        let tokenizer = Tokenizer::new(file.header()).unwrap();
        let error = block_on(model.perplexity(&tokenizer, &"a b ".repeat(100), |_, _| {}));
        assert!(error.unwrap_err().to_string().contains("not numbers"), "{tensor}");
    }
}
