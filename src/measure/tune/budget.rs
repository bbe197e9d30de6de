//! Sharing one budget among shapes, so that each gets its turn and the last ends in time.

use std::time::Duration;

/// What a shape of weight 1 gets at least. Less would measure nothing on any device.
const LEAST: Duration = Duration::from_secs(1);

/// The time for one shape.
#[derive(Clone, Copy, Debug)]
pub(super) struct Share {
    /// What it should take.
    pub fair: Duration,
    /// What it may take, at the cost of later shapes, if it would otherwise end without a result.
    pub most: Duration,
}

pub(super) struct Budget {
    total: Duration,
    /// The weights of the shapes that are yet to come.
    weight: f64,
    /// A shape is given at least this long, or what is left, even if others then go without.
    least: Duration,
    /// The most that a shape has taken beyond its limit, since compiling cannot be interrupted.
    /// `None` until one has had its turn.
    overrun: Option<Duration>,
}

impl Budget {
    /// `total` for shapes whose weights add up to `weight`, of which each gets `least` at least.
    pub fn new(total: Duration, weight: f64, least: Duration) -> Self {
        Self { total, weight, least, overrun: None }
    }

    /// The share of the next shape, or `None` if too little is left to be of use.
    pub fn share(&self, elapsed: Duration, weight: f64) -> Option<Share> {
        let left = self.total.saturating_sub(elapsed + self.overrun.unwrap_or_default());
        let least = self.least.max(LEAST.mul_f64(weight));
        let of_use = self.overrun.is_none() || left >= least.min(self.total) / 2;
        let by_weight = Duration::try_from_secs_f64(left.as_secs_f64() * weight / self.weight);
        let fair = by_weight.unwrap_or(left).max(least).min(left);
        (of_use && !left.is_zero())
            .then_some(Share { fair, most: fair.saturating_mul(3).min(left) })
    }

    /// Makes room for one more turn, at the end.
    pub fn add(&mut self, weight: f64) {
        self.weight += weight;
    }

    /// Ends the turn of a shape that `took` so long.
    pub fn spend(&mut self, weight: f64, share: Share, took: Duration) {
        self.weight -= weight;
        self.overrun = self.overrun.max(Some(took.saturating_sub(share.most)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The fair shares of a minute, in seconds, for shapes that take `took(fair, most)`. They must end in time.
    fn shares(weights: &[f64], least: u64, took: fn(f64, f64) -> f64) -> Vec<f64> {
        let (total, least) = (Duration::from_secs(60), Duration::from_secs(least));
        let mut budget = Budget::new(total, weights.iter().sum(), least);
        let (mut now, mut given) = (Duration::ZERO, Vec::new());
        for &weight in weights {
            let Some(share) = budget.share(now, weight) else { break };
            let [fair, most] = [share.fair, share.most].map(|time| time.as_secs_f64());
            let spent = Duration::from_secs_f64(took(fair, most));
            budget.spend(weight, share, spent);
            now += spent;
            given.push((10.0 * fair).round() / 10.0);
        }
        assert!(now.as_secs_f64() < 60.001, "{now:?}");
        given
    }

    #[test]
    fn every_shape_gets_its_weight_and_what_earlier_ones_left() {
        assert_eq!(shares(&[4.0, 1.0, 1.0], 0, |fair, _| fair), [40.0, 10.0, 10.0]);
        assert_eq!(shares(&[4.0, 1.0, 1.0], 0, |fair, _| fair.min(20.0)), [40.0, 20.0, 20.0]);
        assert_eq!(shares(&[1.0; 20], 0, |fair, _| fair), [3.0; 20]);
    }

    #[test]
    fn overruns_are_kept_back_from_the_end() {
        assert_eq!(shares(&[1.0; 10], 0, |_, most| most + 0.5)[..2], [6.0, 4.6]);
    }

    #[test]
    fn a_sweep_does_some_shapes_well() {
        assert_eq!(shares(&[4.0; 300], 15, |fair, _| fair), [15.0; 4]);
    }
}
