//! The neighbours of a configuration, by its kernel's moves. Many are illegal, and planning says which.

use crate::ops::attention::Knob::{self, Heads, Q, Threads, Tile};
use crate::tuning::{Config, Kernel, Knobs, Shape};

/// `knobs` with `knob` doubled or halved. Rows stay an even share of those there are.
fn step(knob: Knob, mut knobs: Knobs, up: bool, shape: &Shape) -> Option<Knobs> {
    let old = (*knob.of(&mut knobs))?;
    let share = |all: u32| {
        let groups = all.div_ceil(old);
        all.div_ceil(if up { (groups / 2).max(1) } else { 2 * groups })
    };
    let new = match knob {
        Heads => share(shape.heads / shape.kv_heads),
        Q => share(shape.queries),
        _ if up => 2 * old,
        _ => old / 2,
    };
    *knob.of(&mut knobs) = Some(new);
    (new != old).then_some(knobs)
}

/// The kernel of `config`, with the workgroup count left to the rules.
pub(super) fn kernel_of(config: &Config) -> Knobs {
    Knobs { workgroups: None, ..(*config).into() }
}

/// Each kernel's default, the other way of merging, and a step of one knob, with the others either
/// kept or left to the rules.
pub(super) fn near(config: &Config, shape: &Shape) -> Vec<Knobs> {
    let only = |kernel| Knobs { kernel: Some(kernel), ..Knobs::default() };
    let mut moves = vec![only(Kernel::Vec), only(Kernel::Matrix)];
    let mergers = if config.mergers == 0 { 16 } else { 0 };
    moves.push(Knobs { mergers: Some(mergers), ..kernel_of(config) });
    for &knob in config.moves().singles {
        for mut kept in
            [true, false].into_iter().filter_map(|up| step(knob, kernel_of(config), up, shape))
        {
            let mut ruled = only(config.kernel());
            *knob.of(&mut ruled) = *knob.of(&mut kept);
            moves.extend([kept, ruled]);
        }
    }
    moves
}

/// Steps of two knobs at once, and of the threads and the tile with a third.
pub(super) fn far(config: &Config, shape: &Shape) -> Vec<Knobs> {
    let mut moves = Vec::new();
    let mut add = |steps: &[(Knob, bool)]| {
        let next = |knobs, &(knob, up): &(Knob, bool)| step(knob, knobs, up, shape);
        moves.extend(steps.iter().try_fold(kernel_of(config), next));
    };
    for (up, other_up) in [(true, true), (false, false), (true, false), (false, true)] {
        for &[first, second] in config.moves().pairs {
            add(&[(first, up), (second, other_up)]);
        }
        for &third in config.moves().thirds {
            add(&[(Threads, up), (Tile, up), (third, other_up)]);
        }
    }
    moves
}
