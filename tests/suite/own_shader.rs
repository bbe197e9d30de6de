//! The decoders, in a shader of the user's own.

use wgquant::gguf::Model;
use wgquant::{Decoder, Error, Format, Region, decoder_wgsl, wgpu};

use crate::dequantize::assert_decoded;
use crate::support::device;
use crate::support::gguf::{bytes, floats};

/// Decodes all of `w_data` but its first block.
const KERNEL: &str = "
@group(0) @binding(0) var<storage, read_write> output: array<vec4<f32>>;

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3<u32>) {
    output[id.x] = w_decode4(w_BLOCK_BYTES, 4u * id.x);
}";

#[test]
fn every_format_decodes_with_no_optional_feature() {
    let golden = Model::open("tests/data/dequant-golden.gguf").unwrap();
    let (context, device) = (device::portable(), device::portable().device());
    for &format in Format::ALL {
        let all = floats(&golden, &format!("{format}.bits.expected"));
        let rest = &all[format.block_len() as usize..];
        let expected = &rest[..rest.len() / 4 * 4];

        // A second decoder shows that two can share a shader.
        let decoder = Decoder { prefix: "w_", format, group: 0, binding: 1 };
        let other = Decoder { prefix: "other_", format: Format::IQ3_S, group: 1, binding: 0 };
        let text = decoder_wgsl(&[decoder, other]).unwrap() + KERNEL;
        let source = wgpu::ShaderSource::Wgsl(text.into());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(format.name()),
            module: &device
                .create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            layout: None,
            entry_point: Some("main"),
            compilation_options: Default::default(),
            cache: None,
        });

        let mut regions = vec![context.allocate(size_of_val(expected) as u64, 1).unwrap()];
        let blocks = bytes(&golden, &format!("{format}.bits"));
        let inputs = [&blocks[..]].into_iter().chain(decoder.codebook());
        regions.extend(inputs.map(|bytes| context.upload(bytes, 1).unwrap()));
        let slices: Vec<_> = regions.iter().flat_map(Region::slices).collect();
        let resources = slices.iter().map(|slice| slice.buffer().as_entire_binding());
        let entry = |(binding, resource)| wgpu::BindGroupEntry { binding, resource };
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &(0..).zip(resources).map(entry).collect::<Vec<_>>(),
        });
        let run = context.run_blocking(|pass| {
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &bindings, &[]);
            pass.dispatch_workgroups(expected.len() as u32 / 4, 1, 1);
            Ok(())
        });
        let found = run.and_then(|()| context.download_blocking(&regions[0])).unwrap();
        assert_decoded(format, Format::F32, &found, expected);
    }
}

#[test]
fn a_prefix_must_be_a_name_of_its_own() {
    let decoder = |prefix| Decoder { prefix, format: Format::Q4_0, group: 0, binding: 0 };
    for prefixes in [&[""][..], &["4_"], &["a b"], &["w_", "w_"]] {
        let decoders: Vec<_> = prefixes.iter().copied().map(decoder).collect();
        assert!(matches!(decoder_wgsl(&decoders), Err(Error::Invalid { .. })), "{prefixes:?}");
    }
}
