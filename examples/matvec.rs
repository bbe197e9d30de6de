//! Multiplies a Q4_K matrix by a vector, and compares the result with the CPU reference.

mod app;

use app::{App, Result};
use wgquant::{Context, Format, Matvec, MatvecBuffers, MatvecDesc, Options, compare, cpu, sample};

fn main() -> Result {
    let app = pollster::block_on(App::open())?;
    let options = Options::default();
    let context =
        pollster::block_on(Context::new(&app.adapter, &app.device, &app.queue, &options))?;

    let (format, rows, columns) = (Format::Q4_K, 512, 2048);
    let weights = sample::blocks(format, 1, u64::from(rows * columns))?;
    let x = sample::normal(2, columns as usize, 1.0);
    let y = app.buffer(&vec![0f32; rows as usize]);

    // Plan once for a shape, bind once for a layer, and record once for a token.
    let plan = Matvec::plan(&context, MatvecDesc::new(format, rows, columns))?;
    let layer = plan.bind(MatvecBuffers {
        weights: (&app.buffer(&weights)).into(),
        x: (&app.buffer(&x)).into(),
        output: (&y).into(),
    })?;
    app.submit(|pass| layer.record(pass));

    let found = context.download_blocking::<f32>(&(&y).into())?;
    let expected = cpu::matvec(format, &weights, rows, columns, &x)?;
    println!("NMSE {:.1e}", compare(&found, &expected, found.len())?.nmse);
    Ok(())
}
