//! Prefills and decodes through a quantized cache of two layers, all in one pass.

mod app;

use app::{App, Result};
use wgquant::{Context, Format, KvCache, KvCacheDesc, LayerBuffers, Options, sample};

fn main() -> Result {
    let app = pollster::block_on(App::open())?;
    let options = Options::default();
    let context =
        pollster::block_on(Context::new(&app.adapter, &app.device, &app.queue, &options))?;

    let desc = KvCacheDesc {
        v_format: Some(Format::Q4_0),
        step_sizes: vec![1, 8],
        ..KvCacheDesc::new(8, 2, 64, 4096, Format::Q8_0)
    };
    let mut cache = KvCache::new(&context, &desc)?;

    // `[token][head][64]`, with room for the largest step.
    let rows = |seed, heads: usize| app.buffer(&sample::normal(seed, 8 * heads * 64, 1.0));
    let buffers = LayerBuffers::new(&rows(1, 8), &rows(2, 2), &rows(3, 2), &rows(4, 8));
    let layers = [cache.add_layer(&buffers)?, cache.add_layer(&buffers)?];

    app.submit(|pass| -> Result {
        for tokens in [8, 8, 1, 1, 1] {
            let step = cache.step(pass, tokens)?;
            for layer in &layers {
                // A model's projections write Q, K and V here. RoPE reads `cache.positions()`.
                step.append(pass, layer)?;
                step.attend(pass, layer)?;
            }
        }
        Ok(())
    })?;

    let out = context.download_blocking::<f32>(&buffers.out)?;
    println!("After {} tokens the output starts {:.3?}", cache.lengths()[0], &out[..4]);

    // Take back the last three tokens.
    cache.truncate(0, 16)?;
    assert_eq!(cache.lengths(), [16]);
    Ok(())
}
