//! Against llama.cpp's recorded tokens and probabilities.

use serde::Deserialize;
use wgquant::gguf;
use wgquant_model::{Conversation, Llama, Tokenizer};

use crate::{Overwritten, likeliest, load, log_probabilities, tiny};

/// How far our best logit may be ahead of llama.cpp's choice: a near tie can go either way.
const GAP: f32 = 0.05;
/// The most that log-probabilities may differ, on average.
const ERROR: f32 = 0.02;

#[derive(Deserialize)]
struct Sample {
    text: String,
    tokens: Vec<u32>,
}

#[derive(Deserialize)]
struct Recording {
    prompt: Sample,
    /// For each greedy step, the likeliest tokens with their log-probabilities.
    steps: Vec<Vec<(u32, f32)>>,
    samples: Vec<Sample>,
    turns: [String; 3],
    chat: Vec<u32>,
}

impl Recording {
    fn read(name: &str) -> Self {
        serde_json::from_slice(&std::fs::read(format!("tests/data/{name}.json")).unwrap()).unwrap()
    }

    fn check_tokens(&self, header: &gguf::Header) {
        let tokenizer = Tokenizer::new(header).unwrap();
        for Sample { text, tokens } in self.samples.iter().chain([&self.prompt]) {
            assert_eq!(&tokenizer.encode(text).unwrap(), tokens, "{text:?}");
            let plain = tokenizer.encode_plain(text).unwrap();
            let bytes = Vec::from_iter(plain.iter().map(|&token| tokenizer.bytes(token))).concat();
            assert_eq!(bytes, text.as_bytes());
        }
        let mut conversation = Conversation::new(header, None).unwrap();
        conversation.push(&self.turns[0], &self.turns[1]);
        let prompt = conversation.prompt(&self.turns[2]).unwrap();
        assert_eq!(tokenizer.encode(&prompt).unwrap(), self.chat, "{prompt:?}");
    }

    /// Runs the recorded text through `model`. Gives the most that our best token is ever ahead of
    /// the recorded one, and the mean error of the recorded log-probabilities.
    fn distance(&self, model: &mut Llama) -> (f32, f32) {
        let chosen = Vec::from_iter(self.steps.iter().map(|best| best[0].0));
        let text = [&self.prompt.tokens, &chosen[..chosen.len() - 1]].concat();
        let rows = log_probabilities(model, &text, self.prompt.tokens.len() - 1);
        assert_eq!((rows.len(), self.steps.len()), (16, 16));
        let (mut gap, mut errors) = (0f32, Vec::new());
        for (row, best) in rows.iter().zip(&self.steps) {
            gap = gap.max(row[likeliest(row)] - row[best[0].0 as usize]);
            errors.extend(best.iter().map(|&(token, theirs)| (row[token as usize] - theirs).abs()));
        }
        let error = errors.iter().sum::<f32>() / errors.len() as f32;
        println!("largest gap {gap}, mean error {error}");
        (gap, error)
    }
}

#[test]
fn llama_3_tokens_and_template_match() {
    Recording::read("tiny").check_tokens(tiny().header());
}

#[test]
fn rope_factors_and_untied_output_weights_match() {
    let (file, recording) = (tiny(), Recording::read("tiny"));
    assert!(file.header().tensor("output.weight").is_ok());
    let (gap, error) = recording.distance(&mut load(file.header(), &file).unwrap());
    assert!(gap <= GAP && error <= ERROR);

    // The comparison is sharp enough to notice factors that are ignored.
    let without =
        Overwritten { file: &file, tensor: "rope_freqs.weight", value: 1.0, floats: usize::MAX };
    assert!(recording.distance(&mut load(file.header(), &without).unwrap()).1 > 10.0 * ERROR);
}

#[test]
#[ignore = "needs the model that `.ci/run models` makes"]
fn smollm_matches() {
    let file = gguf::Model::open("../../.tools/models/smol-q4_k_m.gguf").unwrap();
    let recording = Recording::read("smol-q4_k_m");
    recording.check_tokens(file.header());
    let (gap, error) = recording.distance(&mut load(file.header(), &file).unwrap());
    assert!(gap <= GAP && error <= ERROR);
}
