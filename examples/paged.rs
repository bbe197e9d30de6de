//! Lets three sequences share the pages of one prompt, and then grow apart.

mod app;

use app::{App, Result};
use wgquant::{Context, Format, KvCache, KvCacheDesc, LayerBuffers, Options, Paging, sample};

fn main() -> Result {
    let app = pollster::block_on(App::open())?;
    let options = Options::default();
    let context =
        pollster::block_on(Context::new(&app.adapter, &app.device, &app.queue, &options))?;

    let desc = KvCacheDesc {
        sequences: 3,
        step_sizes: vec![1, 40],
        paging: Some(Paging { page_len: 16, pages: 10 }),
        ..KvCacheDesc::new(4, 2, 64, 128, Format::Q8_0)
    };
    let mut cache = KvCache::new(&context, &desc)?;
    // `[sequence][token][head][64]`, with room for the largest step.
    let rows = |seed, heads: usize| app.buffer(&sample::normal(seed, 3 * 40 * heads * 64, 1.0));
    let layer =
        cache.add_layer(&LayerBuffers::new(&rows(1, 4), &rows(2, 2), &rows(3, 2), &rows(4, 4)))?;

    let step = |cache: &mut KvCache, sequences: &[u32], tokens| -> Result {
        app.submit(|pass| {
            let step = cache.step_some(pass, sequences, tokens)?;
            step.append(pass, &layer)?;
            step.attend(pass, &layer)
        })?;
        println!("Lengths {:?}, free pages {}", cache.lengths(), cache.free_pages().unwrap_or(0));
        Ok(())
    };
    // The prompt fills two pages and half of a third.
    step(&mut cache, &[0], 40)?;
    cache.fork(0, 1)?;
    cache.fork(0, 2)?;
    // The full pages stay shared. Two sequences get copies of the third.
    step(&mut cache, &[0, 1, 2], 1)?;
    assert_eq!(cache.free_pages(), Some(5));
    Ok(())
}
