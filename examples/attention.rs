//! Attends over a Q4_0 cache in the application's own buffers, and compares with the CPU reference.

mod app;

use app::{App, Result};
use wgquant::{
    Attention, AttentionBuffers, AttentionCase, AttentionDesc, Context, Format, Options, compare,
    cpu,
};

fn main() -> Result {
    let app = pollster::block_on(App::open())?;
    let options = Options::default();
    let context =
        pollster::block_on(Context::new(&app.adapter, &app.device, &app.queue, &options))?;

    // 32 query heads share 8 KV heads of 128 elements, over 1,000 keys.
    let desc = AttentionDesc::new(32, 8, 128, 1000, Format::Q4_0);
    let case = AttentionCase::sample(&desc, 1)?;
    let (q, k, v) = (app.buffer(&case.q), app.buffer(&case.k), app.buffer(&case.v));
    let out = app.buffer(&[0f32; 32 * 128]);

    // Plan once for a model, bind once for a layer, and record once for a token.
    let plan = Attention::plan(&context, &desc)?;
    let layer = plan.bind(&AttentionBuffers::new(&q, &k, &v, &out))?;
    app.submit(|pass| layer.record(pass, desc.keys))?;

    let found = context.download_blocking::<f32>(&(&out).into())?;
    let expected = cpu::attention(&desc, &case.data())?.values;
    println!("{}", plan.choice(desc.keys));
    println!("NMSE {:.1e}", compare(&found, &expected, 128)?.nmse);
    Ok(())
}
