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

/// Tells apart the kernel's ways of reading weights and of multiplying them.
pub(crate) fn kind(config: &MatvecConfig) -> u32 {
    2 * config.integer_dots + config.fetch_groups.min(1)
}

/// Twice and half the workgroups, the other ways of reading and multiplying, and a step of one knob.
pub(crate) fn near(desc: &MatvecDesc, config: &MatvecConfig) -> Vec<MatvecKnobs> {
    let MatvecConfig { rounds, integer_dots, fetch_groups, .. } = *config;
    let mut moves = Vec::from(
        [rounds.div_ceil(2), 2 * rounds].map(|rounds| MatvecConfig { rounds, ..*config }),
    );
    moves.extend([0, 1, 2].map(|fetch_groups| MatvecConfig { fetch_groups, ..*config }));
    let (integer_dots, fetch_groups) = (1 - integer_dots, fetch_groups.max(1));
    moves.push(MatvecConfig { integer_dots, fetch_groups, ..*config });
    for knob in SINGLES {
        moves.extend([false, true].map(|up| step(desc, config, &[(knob, up)])));
    }
    moves.into_iter().map(Into::into).collect()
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

/// `config` with each knob doubled or halved, and about as many threads in all.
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

/// `config` with the fewest rounds that take no more than `count` workgroups.
fn with_workgroups(desc: &MatvecDesc, config: &MatvecConfig, count: u64) -> MatvecConfig {
    let most = workgroups(desc, &MatvecConfig { rounds: 1, ..*config });
    MatvecConfig { rounds: most.div_ceil(count.max(1)).min(256) as u32, ..*config }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::apple::AppleSku;
    use crate::{Format, Matvec};

    #[test]
    fn legal_moves_reach_every_knob() {
        let device = Capabilities::mac(AppleSku::M1Max);
        let desc = MatvecDesc { vectors: 4, ..MatvecDesc::new(Format::Q4_0, 4096, 4096) };
        let choose = |knobs| Some(Matvec::choose(&device, &desc, &knobs).ok()?.config);
        let default = choose(MatvecKnobs::default()).unwrap();
        let moves = near(&desc, &default).into_iter().chain(far(&device, &desc, &default));
        let texts = Vec::from_iter(moves.filter_map(choose).map(|config| format!("{config} ")));
        for knob in default.to_string().split(' ') {
            assert!(texts.iter().any(|text| !text.contains(&format!("{knob} "))), "{knob}");
        }
    }
}
