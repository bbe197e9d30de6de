//! Steps create nothing, as wgpu's own log of its calls shows.

use wgquant::{KvCache, LayerBuffers};

use super::paged;
use crate::support::{device, logged_at};

/// Which of `FORBIDDEN` `work` calls, on this thread.
fn forbidden_calls(work: impl FnOnce()) -> Vec<&'static str> {
    let ((), calls) = logged_at(log::LevelFilter::Trace, work);
    FORBIDDEN.into_iter().filter(|name| calls.contains(name)).collect()
}

const FORBIDDEN: [&str; 4] =
    ["create_compute_pipeline", "create_bind_group", "create_buffer", "write_buffer"];

#[test]
fn growing_to_capacity_creates_no_pipeline_and_no_buffer() {
    for options in [wgquant::Options::portable(), wgquant::Options::default()] {
        let context = device::open(&options);
        let mut made = None;
        let setup = forbidden_calls(|| {
            let [q, k, v, out] = [(); 4].map(|()| context.upload(&[1f32; 8192], 128).unwrap());
            let mut cache = KvCache::new(&context, &paged(5000, 2000)).unwrap();
            let layer = cache.add_layer(&LayerBuffers::new(q, k, v, out)).unwrap();
            made = Some((cache, layer));
        });
        assert_eq!(setup, FORBIDDEN, "the log shows such calls");

        let (mut cache, layer) = made.unwrap();
        let steps = forbidden_calls(|| {
            let mut encoder = context.device().create_command_encoder(&Default::default());
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for len in 0..5000 {
                if len % 100 == 1 {
                    cache.fork(0, 1).unwrap();
                }
                let step = cache.step(&mut pass, 1).unwrap();
                step.append(&mut pass, &layer).unwrap();
                step.attend(&mut pass, &layer).unwrap();
            }
            drop(pass);
            encoder.finish();
        });
        assert_eq!(steps, [""; 0]);
    }
}
