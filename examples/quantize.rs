//! Quantizes two rows of f32 into rows 5 and 6 of a Q8_0 tensor.

mod app;

use app::{App, Result};
use wgquant::{Context, Format, Options, Quantize, QuantizeBuffers, QuantizeDesc, cpu, sample};

fn main() -> Result {
    let app = pollster::block_on(App::open())?;
    let options = Options::default();
    let context =
        pollster::block_on(Context::new(&app.adapter, &app.device, &app.queue, &options))?;

    let values = sample::normal(1, 2 * 128, 1.0);
    let desc = QuantizeDesc { destination_rows: 8, ..QuantizeDesc::new(Format::Q8_0, 2, 128) };
    let plan = Quantize::plan(&context, desc)?;
    let tensor = app.buffer(&vec![0u8; plan.destination_bytes() as usize]);
    let store = plan.bind(QuantizeBuffers {
        source: (&app.buffer(&values)).into(),
        destination: (&tensor).into(),
        indices: None,
    })?;
    app.submit(|pass| store.record(pass, 5, 2))?;

    let decoded = cpu::dequantize(Format::Q8_0, &context.download_blocking(&(&tensor).into())?)?;
    println!("{:?} became {:?}", &values[..3], &decoded[5 * 128..][..3]);
    Ok(())
}
