//! Looks up token embeddings: three rows of a Q6_K table, decoded to f32.

mod app;

use app::{App, Result};
use wgquant::{Context, Dequantize, DequantizeBuffers, DequantizeDesc, Format, Options, sample};

fn main() -> Result {
    let app = pollster::block_on(App::open())?;
    let options = Options::default();
    let context =
        pollster::block_on(Context::new(&app.adapter, &app.device, &app.queue, &options))?;

    let (format, rows, columns) = (Format::Q6_K, 1000, 256);
    let table = app.buffer(&sample::blocks(format, 1, u64::from(rows * columns))?);
    let tokens = app.buffer(&[7u32, 999, 42]);
    let embeddings = app.buffer(&[0f32; 3 * 256]);

    // With `gather: None` and no indices, the whole table would be decoded.
    let desc = DequantizeDesc { gather: Some(3), ..DequantizeDesc::new(format, rows, columns) };
    let lookup = Dequantize::plan(&context, desc)?.bind(DequantizeBuffers {
        source: (&table).into(),
        output: (&embeddings).into(),
        indices: Some((&tokens).into()),
    })?;
    app.submit(|pass| lookup.record(pass));

    for row in context.download_blocking::<f32>(&(&embeddings).into())?.chunks(256) {
        println!("{:?} ...", &row[..4]);
    }
    Ok(())
}
