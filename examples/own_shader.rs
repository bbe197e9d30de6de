//! Reads an IQ2_XS matrix from a shader of one's own, which finds each row's norm.

mod app;

use app::{App, Result};
use wgquant::{Context, Decoder, Format, Options, sample, wgpu};

const NORMS: &str = "
@group(0) @binding(2) var<storage, read_write> norms: array<f32>;

const COLUMNS = 512u;

@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) row: u32) {
    let start = row * (COLUMNS / weights_BLOCK_LEN * weights_BLOCK_BYTES);
    var sum = 0.0;
    for (var column = 0u; column < COLUMNS; column += 4u) {
        let four = weights_decode4(start, column);
        sum += dot(four, four);
    }
    norms[row] = sqrt(sum);
}";

fn main() -> Result {
    let app = pollster::block_on(App::open())?;
    let options = Options::default();
    let context =
        pollster::block_on(Context::new(&app.adapter, &app.device, &app.queue, &options))?;

    let decoder = Decoder { prefix: "weights_", format: Format::IQ2_XS, group: 0, binding: 0 };
    let source = wgpu::ShaderSource::Wgsl((wgquant::decoder_wgsl(&[decoder])? + NORMS).into());
    let module =
        app.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let pipeline = app.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &module,
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });

    let weights = app.buffer(&sample::blocks(decoder.format, 1, 4 * 512)?);
    let codebook = app.buffer(decoder.codebook().ok_or("IQ2_XS has a codebook")?);
    let norms = app.buffer(&[0f32; 4]);
    let entries = [(0, &weights), (1, &codebook), (2, &norms)].map(|(binding, buffer)| {
        wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() }
    });
    let layout = pipeline.get_bind_group_layout(0);
    let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &layout, entries: &entries };
    let bindings = app.device.create_bind_group(&descriptor);
    app.submit(|pass| {
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &bindings, &[]);
        pass.dispatch_workgroups(1, 1, 1);
    });

    println!("{:?}", context.download_blocking::<f32>(&(&norms).into())?);
    Ok(())
}
