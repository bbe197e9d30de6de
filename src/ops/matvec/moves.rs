//! How the tuner varies a configuration. Many moves are illegal, and planning says which.

use super::config::MatvecConfig;
use super::desc::MatvecDesc;
use super::knobs::MatvecKnobs;
use crate::Capabilities;

type Knob = fn(&mut MatvecConfig) -> &mut u32;

const THREADS: Knob = |config| &mut config.threads;
const LANES: Knob = |config| &mut config.lanes;
const RUN: Knob = |config| &mut config.run;
const UNROLL: Knob = |config| &mut config.unroll;
const BATCH: Knob = |config| &mut config.batch;

/// Knobs that are stepped alone. A step doubles or halves a knob.
const SINGLES: [Knob; 5] = [THREADS, LANES, UNROLL, RUN, BATCH];
/// Knobs that are stepped together, each either way, since neither may pay alone.
const PAIRS: [[Knob; 2]; 5] =
    [[THREADS, LANES], [RUN, UNROLL], [RUN, LANES], [THREADS, UNROLL], [BATCH, RUN]];

/// The kernel that it configures.
pub(crate) fn kind(config: &MatvecConfig) -> u32 {
    config.integer_dots
}

/// The other kernel's default, twice and half the rounds, the other way of fetching, and a step of one knob.
pub(crate) fn near(desc: &MatvecDesc, config: &MatvecConfig) -> Vec<MatvecKnobs> {
    let MatvecConfig { rounds, integer_dots, .. } = *config;
    let mut moves = Vec::new();
    moves.extend([rounds.div_ceil(2), 2 * rounds].map(|rounds| MatvecConfig { rounds, ..*config }));
    moves.extend([1, 2].map(|fetch_groups| MatvecConfig { fetch_groups, ..*config }));
    for knob in SINGLES {
        moves.extend([false, true].map(|up| step(desc, config, &[(knob, up)])));
    }
    let other = MatvecKnobs { integer_dots: Some(1 - integer_dots), ..MatvecKnobs::default() };
    [other].into_iter().chain(moves.into_iter().map(Into::into)).collect()
}

/// Rounds that give every core the same number of workgroups, and steps of two knobs at once.
pub(crate) fn far(
    capabilities: &Capabilities,
    desc: &MatvecDesc,
    config: &MatvecConfig,
) -> Vec<MatvecKnobs> {
    let (cores, now) = (u64::from(capabilities.hardware.cores), workgroups(desc, config));
    let each = now.div_ceil(cores);
    let counts = [each, each + 1, each - 1, each * 3 / 2, 4 * each, each / 4];
    let mut moves = Vec::from(counts.map(|each| with_workgroups(desc, config, each * cores)));
    for (up, other_up) in [(true, true), (false, false), (true, false), (false, true)] {
        let both = |[first, second]: [Knob; 2]| [(first, up), (second, other_up)];
        moves.extend(PAIRS.map(|pair| step(desc, config, &both(pair))));
    }
    moves.into_iter().map(Into::into).collect()
}

/// `config` with each knob doubled or halved, and with the rounds that keep the threads in all.
fn step(desc: &MatvecDesc, config: &MatvecConfig, steps: &[(Knob, bool)]) -> MatvecConfig {
    let mut moved = *config;
    for (knob, up) in steps {
        let value = knob(&mut moved);
        *value = if *up { 2 * *value } else { value.div_ceil(2) };
    }
    moved.lanes = moved.lanes.min(moved.threads);
    // Batches stay an even share of the vectors.
    moved.batch = desc.vectors.div_ceil(desc.vectors.div_ceil(moved.batch));
    if moved == *config {
        return moved;
    }
    let threads = workgroups(desc, config) * u64::from(config.threads);
    with_workgroups(desc, &moved, threads.div_ceil(moved.threads.into()))
}

fn workgroups(desc: &MatvecDesc, config: &MatvecConfig) -> u64 {
    let rows = config.threads / config.lanes * config.unroll * config.rounds;
    u64::from(desc.rows.div_ceil(rows).max(1)) * u64::from(desc.vectors.div_ceil(config.batch))
}

/// `config` with the fewest rounds that take no more than `count` workgroups, if it has rounds.
fn with_workgroups(desc: &MatvecDesc, config: &MatvecConfig, count: u64) -> MatvecConfig {
    if config.integer_dots == 0 {
        return *config;
    }
    let most = workgroups(desc, &MatvecConfig { rounds: 1, ..*config });
    MatvecConfig { rounds: most.div_ceil(count.max(1)).min(256) as u32, ..*config }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Format, Matvec};

    #[test]
    fn legal_moves_reach_every_knob_of_either_kernel() {
        let device = Capabilities::nvidia();
        let desc = MatvecDesc { vectors: 4, ..MatvecDesc::new(Format::Q4_0, 4096, 4096) };
        let choose = |knobs| Some(Matvec::choose(&device, &desc, &knobs).ok()?.config);
        for (kernel, lacked) in [(0, &["rounds=1", "fetch_groups=1"][..]), (1, &[])] {
            let start =
                choose(MatvecKnobs { integer_dots: Some(kernel), ..Default::default() }).unwrap();
            let moves = near(&desc, &start).into_iter().chain(far(&device, &desc, &start));
            let texts = Vec::from_iter(moves.filter_map(choose).map(|config| format!("{config} ")));
            for knob in start.to_string().split(' ').filter(|knob| !lacked.contains(knob)) {
                assert!(texts.iter().any(|text| !text.contains(&format!("{knob} "))), "{knob}");
            }
        }
    }
}
