//! Steps that are recorded ahead and then meet random fates, against a model of every token.

use std::collections::VecDeque;

use fastrand::Rng;
use wgquant::wgpu::CommandBuffer;
use wgquant::{Error, KvCacheDesc};

use super::means::{Means, assert_near, desc};
use crate::support::device;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Waiting,
    Ran,
    /// Dropped, late or short of a layer.
    Lost,
    /// In a submit that wgpu refused, which the cache cannot know.
    Refused,
}

#[derive(Clone, Copy)]
struct Token {
    step: usize,
    value: f32,
}

/// A step that has been recorded.
struct Ahead {
    step: usize,
    commands: CommandBuffer,
    tokens: u32,
    values: Vec<f32>,
    /// Each sequence that takes part, with all its tokens.
    texts: Vec<(usize, Vec<Token>)>,
}

struct Model<'a> {
    means: Means<'a>,
    /// Whether the pool is so small that an abandoned copy may cost a sequence its last page.
    tight: bool,
    texts: Vec<Vec<Token>>,
    fates: Vec<Fate>,
    ahead: VecDeque<Ahead>,
    latest: Option<usize>,
    /// Outputs that were right, outputs that the GPU refused, and errors.
    seen: [u32; 3],
}

impl Model<'_> {
    fn truncate(&mut self, sequence: usize, len: usize) {
        self.means.cache.truncate(sequence as u32, len as u32).unwrap();
        self.texts[sequence].truncate(len);
    }

    fn record(&mut self, rng: &mut Rng) {
        let all = 0..self.texts.len() as u32;
        let sequences = Vec::from_iter(all.clone().filter(|_| rng.u32(..4) > 0));
        let (tokens, layers) = ([1, 1, 3, 8][rng.usize(..4)], 1 + usize::from(rng.u32(..25) > 0));
        let commands = match self.means.record_layers(&sequences, tokens, layers) {
            Ok(commands) => commands,
            Err(Error::StepLost { sequence, len, .. }) => {
                let first = self.texts[sequence as usize][len as usize];
                assert!(self.tight || self.fates[first.step] != Fate::Ran, "{len} is too short");
                self.seen[2] += 1;
                return self.truncate(sequence as usize, len as usize);
            }
            Err(Error::CacheFull { sequence, .. }) => return self.truncate(sequence as usize, 5),
            Err(Error::OutOfPages { .. }) => {
                return self.truncate(rng.usize(..self.texts.len()), 0);
            }
            Err(error) => panic!("{error}"),
        };
        let step = self.fates.len();
        let values = Vec::from_iter(all.map(|_| rng.u16(1..1000).into()));
        let mut texts = Vec::new();
        for sequence in sequences.into_iter().map(|sequence| sequence as usize) {
            let text = &mut self.texts[sequence];
            assert!(text.iter().all(|token| self.fates[token.step] != Fate::Lost), "no error came");
            text.extend(vec![Token { step, value: values[sequence] }; tokens as usize]);
            texts.push((sequence, text.clone()));
        }
        self.fates.push(if layers == 2 { Fate::Waiting } else { Fate::Lost });
        self.ahead.push_back(Ahead { step, commands, tokens, values, texts });
    }

    fn submit(&mut self, Ahead { step, commands, tokens, values, texts }: Ahead) {
        let out = self.means.submit_each([commands], tokens, &values);
        let late = self.latest > Some(step);
        self.latest = self.latest.max(Some(step));
        if self.fates[step] == Fate::Waiting {
            self.fates[step] = if late { Fate::Lost } else { Fate::Ran };
        }
        for (sequence, text) in texts {
            let (found, stored) =
                (out[sequence], |token: &Token| self.fates[token.step] == Fate::Ran);
            let whole = !late && text.iter().all(|token| token.step == step || stored(token));
            if whole && !(self.tight && found.is_nan()) {
                let sum: f32 = text.iter().map(|token| token.value).sum();
                assert_near(found, sum / text.len() as f32);
                self.seen[0] += 1;
            } else {
                assert!(found.is_nan(), "step {step} of sequence {sequence} gave {found}");
                self.seen[1] += 1;
            }
        }
    }

    fn refuse(&mut self, Ahead { step, commands, .. }: Ahead) {
        self.means.submit_in_vain(commands);
        if self.fates[step] == Fate::Waiting {
            self.fates[step] = if self.latest > Some(step) { Fate::Lost } else { Fate::Refused };
        }
    }

    /// Gives up a waiting step, and gives its commands. Mostly its sequences are truncated back.
    fn abandon(&mut self, ahead: Ahead, rng: &mut Rng) -> Ahead {
        for sequence in (0..self.texts.len()).filter(|_| rng.u32(..5) > 0) {
            if let Some(len) = self.texts[sequence].iter().position(|t| t.step == ahead.step) {
                self.truncate(sequence, len);
            }
        }
        ahead
    }
}

fn wander(desc: &KvCacheDesc, seed: u64) {
    let sequences = desc.sequences as usize;
    let mut model = Model {
        means: Means::new(device::best(), desc),
        tight: desc.paging.is_some_and(|paging| paging.pages < 20),
        texts: vec![Vec::new(); sequences],
        fates: Vec::new(),
        ahead: VecDeque::new(),
        latest: None,
        seen: [0; 3],
    };
    let (mut rng, mut held) = (Rng::with_seed(seed), Vec::new());
    for _ in 0..1500 {
        let (sequence, other) = (rng.usize(..sequences), rng.usize(..sequences));
        let any = rng.usize(..model.ahead.len().max(1));
        match rng.u32(..30) {
            0..3 => {
                let len = model.texts[sequence].len().saturating_sub(rng.usize(..12));
                model.truncate(sequence, len);
            }
            3..7 if desc.paging.is_some() => {
                model.means.cache.fork(sequence as u32, other as u32).unwrap();
                model.texts[other] = model.texts[sequence].clone();
            }
            7 | 8 => {
                let ahead = model.ahead.remove(any);
                held.extend(ahead.map(|ahead| model.abandon(ahead, &mut rng)));
            }
            9 | 10 => held.pop().into_iter().for_each(|ahead| model.fates[ahead.step] = Fate::Lost),
            11 => held.pop().into_iter().for_each(|ahead| model.submit(ahead)),
            12 => model.ahead.remove(any).into_iter().for_each(|ahead| model.submit(ahead)),
            13 if held.is_empty() => {
                model.ahead.pop_front().into_iter().for_each(|ahead| model.refuse(ahead));
            }
            _ if model.ahead.len() <= rng.usize(..4) => model.record(&mut rng),
            _ => model.ahead.pop_front().into_iter().for_each(|ahead| model.submit(ahead)),
        }
        let lengths = Vec::from_iter(model.texts.iter().map(|text| text.len() as u32));
        assert_eq!(model.means.cache.lengths(), lengths);
    }
    assert!(model.seen.iter().all(|count| *count >= 10), "{:?}", model.seen);
    (0..sequences).for_each(|sequence| model.truncate(sequence, 0));
    assert_eq!(model.means.cache.free_pages(), desc.paging.map(|paging| paging.pages));
}

#[test]
fn without_pages_every_output_is_right_or_nan() {
    wander(&desc(1, None), 1);
    wander(&desc(3, None), 2);
}

#[test]
fn with_pages_every_output_is_right_or_nan() {
    for (seed, (sequences, pages)) in (3..).zip([(1, 20), (3, 200), (3, 200), (3, 7)]) {
        wander(&desc(sequences, Some(pages)), seed);
    }
}
