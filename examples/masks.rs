//! Hides keys without a mask buffer: causally, by a window, and by each sequence's length.

mod app;

use app::{App, Result};
use wgquant::{
    Attention, AttentionBuffers, AttentionCase, AttentionDesc, Context, Format, Options,
    Visibility, compare, cpu,
};

fn main() -> Result {
    let app = pollster::block_on(App::open())?;
    let options = Options::default();
    let context =
        pollster::block_on(Context::new(&app.adapter, &app.device, &app.queue, &options))?;

    for visibility in [Visibility::Causal, Visibility::Window(64)] {
        // In each of two sequences, the last of 4 queries sits on the last key.
        let desc = AttentionDesc {
            queries: 4,
            sequences: 2,
            visibility,
            lengths: true,
            ..AttentionDesc::new(4, 2, 64, 512, Format::Q8_0)
        };
        let case = AttentionCase { lengths: vec![500, 37], ..AttentionCase::sample(&desc, 1)? };
        let (q, k, v) = (app.buffer(&case.q), app.buffer(&case.k), app.buffer(&case.v));
        let out = app.buffer(&vec![0f32; case.q.len()]);
        let layer = Attention::plan(&context, &desc)?.bind(&AttentionBuffers {
            lengths: (&app.buffer(&case.lengths)).into(),
            ..AttentionBuffers::new(&q, &k, &v, &out)
        })?;
        // The key count is a bound on the lengths.
        app.submit(|pass| layer.record(pass, 500))?;

        let found = context.download_blocking::<f32>(&(&out).into())?;
        let expected = cpu::attention(&desc, &case.data())?.values;
        println!("{visibility:?}: NMSE {:.1e}", compare(&found, &expected, 64)?.nmse);
    }
    Ok(())
}
