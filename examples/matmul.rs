//! Projects tokens to Q, K and V with one stacked matrix. One binding serves a prompt and decoding.

mod app;

use app::{App, Result};
use wgquant::{Context, Format, Matmul, MatmulBuffers, MatmulDesc, Options, compare, cpu, sample};

const WIDTH: u32 = 256;
const Q_ROWS: u32 = 256;
const KV_ROWS: u32 = 64;
const MOST_TOKENS: u32 = 128;

fn main() -> Result {
    let app = pollster::block_on(App::open())?;
    let options = Options::default();
    let context =
        pollster::block_on(Context::new(&app.adapter, &app.device, &app.queue, &options))?;

    // Q and K share a format, so their rows are one matrix. V's has another, as in a Q4_K_M model.
    // With a stride, both products fill one buffer, in which each token has its Q, K and V in a row.
    let stride = Q_ROWS + 2 * KV_ROWS;
    let parts = [(Format::Q4_K, 0..Q_ROWS + KV_ROWS), (Format::Q6_K, Q_ROWS + KV_ROWS..stride)];
    let x = sample::normal(1, (MOST_TOKENS * WIDTH) as usize, 1.0);
    let (input, qkv) = (app.buffer(&x), app.buffer(&vec![0f32; (MOST_TOKENS * stride) as usize]));

    let (mut layers, mut expected) = (Vec::new(), vec![0.0; (MOST_TOKENS * stride) as usize]);
    for (format, rows) in parts {
        let desc = MatmulDesc {
            out_stride: Some(stride),
            ..MatmulDesc::new(format, rows.end - rows.start, WIDTH, MOST_TOKENS)
        };
        let weights = sample::blocks(format, 2, u64::from(desc.rows * WIDTH))?;
        let out = qkv.slice(4 * u64::from(rows.start)..);
        // Plan once for a shape, and bind once for a layer.
        let plan = Matmul::plan(&context, &desc)?;
        layers.push(plan.bind(&MatmulBuffers::new(&app.buffer(&weights), &input, out))?);

        let products = cpu::matmul(&desc, &weights, &x, &[])?;
        let sums = expected[rows.start as usize..].iter_mut();
        sums.zip(products).for_each(|(sum, product)| *sum += product);
    }

    // The number of tokens is given when recording, and selects the kernel.
    for (step, tokens) in [("prompt", 100), ("decoding", 1)] {
        app.submit(|pass| layers.iter().try_for_each(|layer| layer.record(pass, tokens)))?;
        let found = context.download_blocking::<f32>(&(&qkv).into())?;
        let len = (tokens * stride) as usize;
        let comparison = compare(&found[..len], &expected[..len], stride as usize)?;
        println!("{step}: NMSE {:.1e}", comparison.nmse);
    }
    Ok(())
}
