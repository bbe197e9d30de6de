//! Attends over two segments of a cache apart, and merges the results by their log-sum-exp.

mod app;

use app::{App, Result};
use wgquant::{
    Attention, AttentionBuffers, AttentionCase, AttentionDesc, Context, Format, Merge,
    MergeBuffers, MergeDesc, Options, Partial, Region, compare, cpu,
};

fn main() -> Result {
    let app = pollster::block_on(App::open())?;
    let options = Options::default();
    let context =
        pollster::block_on(Context::new(&app.adapter, &app.device, &app.queue, &options))?;

    // 8 query heads share one KV head, so each half of K and V is a segment of 300 keys.
    let whole = AttentionCase::sample(&AttentionDesc::new(8, 1, 64, 600, Format::Q8_0), 1)?;
    let segment = AttentionDesc { keys: 300, log_sum_exp: true, ..whole.desc.clone() };
    let plan = Attention::plan(&context, &segment)?;

    let zeros = |len| Region::from(&app.buffer(&vec![0f32; len]));
    let [first, second, out] =
        [(); 3].map(|()| Partial { values: zeros(8 * 64), log_sum_exp: zeros(8) });
    let q = app.buffer(&whole.q);
    let bind = |index: usize, result: &Partial| {
        let half = |all: &[u8]| app.buffer(&all[index * all.len() / 2..][..all.len() / 2]);
        plan.bind(&AttentionBuffers {
            log_sum_exp: result.log_sum_exp.clone(),
            ..AttentionBuffers::new(&q, &half(&whole.k), &half(&whole.v), &result.values)
        })
    };
    let segments = [bind(0, &first)?, bind(1, &second)?];
    let buffers = MergeBuffers { inputs: [first, second], out, ..MergeBuffers::default() };
    let merge = Merge::plan(&context, &MergeDesc::new(8, 64))?.bind(&buffers)?;

    app.submit(|pass| -> Result {
        segments.iter().try_for_each(|segment| segment.record(pass, 300))?;
        merge.record(pass);
        Ok(())
    })?;

    let found = context.download_blocking::<f32>(&buffers.out.values)?;
    let expected = cpu::attention(&whole.desc, &whole.data())?.values;
    println!("NMSE {:.1e}", compare(&found, &expected, 64)?.nmse);
    Ok(())
}
