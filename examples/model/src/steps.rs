//! How many tokens a step takes.

use wgquant::Capabilities;

use crate::Config;

/// The fewest tokens in a context, and in the largest step.
pub const FEWEST: u32 = 8;
/// The most tokens in a step whose logits are wanted. Short prompts are padded to it too.
const SHORT: u32 = 32;
const MOST: u64 = 512;
/// The most bytes in a buffer of activations: a quarter of WebGPU's default limit on a binding.
const BUFFER_BYTES: u64 = 32 << 20;
/// Multiplications in a step for each of a GPU's cores: a tenth of a second at an M1's peak rate.
/// Metal ends a submit that takes about a second.
const CORE_WORK: u64 = 1 << 34;
/// Multiplications in a step on a software adapter.
const SOFTWARE_WORK: u64 = 1 << 32;

/// The sizes of step that the cache is planned for. They are few, since each is compiled.
#[derive(Clone, Copy, Debug)]
pub struct StepSizes {
    pub largest: u32,
}

impl StepSizes {
    /// Those whose memory and time stay within bounds, even at the end of the context.
    pub fn new(capabilities: &Capabilities, config: &Config, capacity: u32) -> Self {
        let [layers, width, feed_forward, q, kv] =
            [config.layers, config.width, config.feed_forward, config.q_len(), config.kv_len()]
                .map(u64::from);
        let token_bytes = 4 * width.max(q + 2 * kv).max(2 * feed_forward);
        let layer_work = width * (2 * q + 2 * kv + 3 * feed_forward) + 2 * q * u64::from(capacity);
        let work = match capabilities.software {
            true => SOFTWARE_WORK,
            false => CORE_WORK * u64::from(capabilities.hardware.cores),
        };
        let fitting = (BUFFER_BYTES / token_bytes).min(work / layers / layer_work);
        Self { largest: capacity.min(1 << fitting.clamp(FEWEST.into(), MOST).ilog2()) }
    }

    /// Those that a step with logits may have.
    pub fn with_logits(self) -> Self {
        Self { largest: self.largest.min(SHORT) }
    }

    /// In rising order.
    pub fn list(self) -> Vec<u32> {
        let mut sizes = vec![1, self.with_logits().largest, self.largest];
        sizes.dedup();
        sizes
    }

    /// The smallest size that takes all of `tokens` and fits in `room`, or else the largest that fits.
    pub fn next(self, tokens: usize, room: usize) -> usize {
        let sizes = self.list().into_iter().map(|size| size as usize);
        let fitting = sizes.filter(|size| *size <= room);
        fitting.reduce(|size, larger| if size < tokens { larger } else { size }).unwrap_or(1)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_remainder_takes_one_step_where_that_fits() {
        let sizes = super::StepSizes { largest: 512 };
        for (tokens, room, size) in [
            (1, 600, 1),
            (2, 600, 32),
            (32, 600, 32),
            (33, 512, 512),
            (600, 600, 512),
            (33, 511, 32),
            (2, 31, 1),
        ] {
            assert_eq!(sizes.next(tokens, room), size, "{tokens} tokens in {room}");
        }
        assert_eq!(sizes.with_logits().next(600, 600), 32);
    }
}
