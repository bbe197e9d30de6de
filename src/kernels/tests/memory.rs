//! The workgroup memory that a kernel is planned with is what its shader declares.

use naga::AddressSpace;

use crate::apple::{AppleSku, HEAD_PAIRS};
use crate::kernels::shaders;
use crate::ops::attention::{Kernel, Knobs};
use crate::shader::Shader;
use crate::{Attention, AttentionDesc, Capabilities, Format};

#[track_caller]
fn assert_counted(name: &str, shader: &Shader) {
    let source = shader.source();
    let module = naga::front::wgsl::parse_str(&source)
        .unwrap_or_else(|error| panic!("{name}: {}", error.emit_to_string(&source)));
    let shared = module.global_variables.iter().filter(|(_, v)| v.space == AddressSpace::WorkGroup);
    // WebGPU rounds each variable up to 16 bytes.
    let sizes =
        shared.map(|(_, v)| module.types[v.ty].inner.size(module.to_ctx()).next_multiple_of(16));
    assert_eq!(sizes.sum::<u32>(), shader.workgroup_bytes, "{name}");
}

#[test]
fn every_listed_kernel_has_the_memory_that_was_planned() {
    for (name, shader) in shaders(&Capabilities::nvidia()).unwrap() {
        assert_counted(&name, &shader);
    }
}

#[test]
fn attention_has_the_memory_that_was_planned_under_any_knobs() {
    let mut rng = fastrand::Rng::with_seed(11);
    let devices =
        [Capabilities::mac(AppleSku::M2), Capabilities::nvidia(), Capabilities::browser(None)];
    let mut checked = [0; 2];
    while checked != [60; 2] {
        let device = rng.choice(&devices).unwrap();
        let (dk, dv) = rng.choice(HEAD_PAIRS).unwrap();
        let desc = AttentionDesc {
            dv,
            queries: rng.u32(1..9),
            v_format: rng.choice(Format::CACHE).copied().filter(|_| rng.u32(..4) > 0),
            ..AttentionDesc::new(rng.u32(1..17), 1, dk, 4096, *rng.choice(Format::CACHE).unwrap())
        };
        let kernel = rng.choice([Kernel::Vec, Kernel::Matrix]).unwrap();
        let mut power = |exponents| Some(1 << rng.u32(exponents)).filter(|_| rng.bool());
        let [q, heads, ne, value_ne, threads, tile] =
            [0..3, 0..5, 0..6, 0..6, 5..11, 3..11].map(&mut power);
        let knobs = Knobs {
            kernel: Some(kernel),
            q,
            heads,
            ne,
            value_ne,
            threads,
            tile,
            ..Knobs::default()
        };
        if let Ok(choice) = Attention::choose(device, &desc, 4096, &knobs)
            && checked[kernel as usize] < 60
        {
            let shader = choice.config.shader(device, &desc).unwrap();
            assert_counted(&format!("{choice} for {desc:?}"), &shader);
            assert!(shader.workgroup_bytes <= device.limits.max_compute_workgroup_storage_size);
            checked[kernel as usize] += 1;
        }
    }
}
