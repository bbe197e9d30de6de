//! Decoding for a long time takes no more memory than starting to.

use wgquant::{KvCache, LayerBuffers};

use super::paged;
use crate::support::device;

/// The process's resident memory, the driver's included.
fn resident_kibibytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
#[ignore = "it reads the whole process's memory from Linux, so .ci/run runs it alone"]
fn a_hundred_thousand_steps_leak_nothing() {
    let context = device::portable();
    let [q, k, v, out] = [(); 4].map(|()| context.upload(&[1f32; 8192], 128).unwrap());
    let mut cache = KvCache::new(context, &paged(32, 12)).unwrap();
    let layer = cache.add_layer(&LayerBuffers::new(q, k, v, out)).unwrap();
    let mut resident_after = |steps: u32| {
        for _ in 0..steps / 20 {
            cache.truncate(0, 3).unwrap();
            cache.fork(0, 1).unwrap();
            let twenty_steps = context.run_blocking(|pass| {
                (0..20).try_for_each(|_| {
                    let step = cache.step_some(pass, &[0], 1)?;
                    step.append(pass, &layer)?;
                    step.attend(pass, &layer)
                })
            });
            twenty_steps.unwrap();
        }
        resident_kibibytes()
    };
    let (before, after) = (resident_after(2000), resident_after(100_000));
    // Ten bytes a step would exceed this.
    assert!(after < before + 900, "{before} KiB grew to {after}");
}
