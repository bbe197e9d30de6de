//! Descriptors, knobs, capabilities and sizes with extreme numbers in them.

use fastrand::Rng;
use wgquant::tuning::{AppleSku, Knobs};
use wgquant::{
    Attention, AttentionCase, AttentionData, AttentionDesc, Capabilities, Error, Format, KvCache,
    KvCacheDesc, LayerBuffers, MaskDesc, Matvec, MatvecDesc, Paging, PlanOptions, Strides, Tier,
    Visibility, cpu, kernels, sample,
};

use super::{extreme, for_seeds, mostly, mostly_in};
use crate::support::{device, targets};

fn sometimes<T>(rng: &mut Rng, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (rng.u32(0..4) == 0).then(|| make(rng))
}

fn strides(rng: &mut Rng) -> Option<Strides> {
    sometimes(rng, |rng| {
        let [row, head, sequence] = [(); 3].map(|()| u64::from(extreme(rng)) << rng.u32(0..34));
        Strides { row, head, sequence }
    })
}

fn paging(rng: &mut Rng) -> Option<Paging> {
    sometimes(rng, |rng| Paging { page_len: mostly(rng, 8), pages: mostly_in(rng, 1..9) })
}

fn attention_desc(rng: &mut Rng) -> AttentionDesc {
    let [dk, dv] = [(); 2].map(|()| 32 * rng.u32(1..=18));
    let [k_format, v_format] = [(); 2].map(|()| *rng.choice(Format::CACHE).unwrap());
    let heads = 2 << rng.u32(0..8);
    AttentionDesc {
        queries: mostly_in(rng, 1..40),
        sequences: mostly_in(rng, 1..4),
        dv: mostly(rng, dv),
        v_format: (rng.u32(0..8) > 0).then_some(v_format),
        scale: sometimes(rng, |rng| f32::from_bits(extreme(rng))),
        visibility: sometimes(rng, |rng| Visibility::Window(extreme(rng))).unwrap_or_default(),
        mask: sometimes(rng, |rng| MaskDesc {
            heads: mostly(rng, 2),
            sequences: mostly(rng, 1),
            strides: strides(rng),
        }),
        paging: paging(rng),
        q_strides: strides(rng),
        k_strides: strides(rng),
        ..AttentionDesc::new(
            mostly(rng, heads),
            mostly(rng, 2),
            mostly(rng, dk),
            mostly_in(rng, 1..40_000),
            k_format,
        )
    }
}

fn knobs(rng: &mut Rng) -> Knobs {
    let [q, heads, ne, value_ne, threads, tile, workgroups, mergers] =
        [0..7, 0..7, 0..6, 0..6, 5..11, 3..11, 0..17, 0..9].map(|powers| {
            let usual = 1 << rng.u32(powers);
            sometimes(rng, |rng| mostly(rng, usual))
        });
    let kernel = sometimes(rng, |rng| rng.choice(["vec", "matrix"]).unwrap().parse().unwrap());
    let [dim_groups, fetch_blocks] =
        [(); 2].map(|()| (rng.u32(..8) == 0).then(|| 1 << rng.u32(..7)));
    Knobs {
        kernel,
        q,
        heads,
        ne,
        value_ne,
        dim_groups,
        fetch_blocks,
        threads,
        tile,
        workgroups,
        mergers,
    }
}

fn capabilities(rng: &mut Rng) -> Capabilities {
    let all = [targets::mac(), targets::nvidia(), targets::browser(None)];
    let mut device = all[rng.usize(0..all.len())].clone();
    device.tier = sometimes(rng, |rng| rng.choice(Tier::ALL).unwrap()).unwrap_or(device.tier);
    device.apple = sometimes(rng, |_| AppleSku::M2Ultra.into()).unwrap_or(device.apple);
    let limits = &mut device.limits;
    for number in [
        &mut device.subgroup_width,
        &mut device.matrix_size,
        &mut device.immediate_bytes,
        &mut device.hardware.cores,
        &mut device.hardware.core_memory,
        &mut limits.max_compute_workgroup_storage_size,
        &mut limits.max_compute_invocations_per_workgroup,
        &mut limits.max_compute_workgroups_per_dimension,
    ] {
        *number = mostly(rng, *number);
    }
    device
}

#[test]
fn attention_is_chosen_and_assembled_or_refused() {
    for_seeds(6000, |rng| {
        let (desc, device) = (attention_desc(rng), capabilities(rng));
        assert!(cpu::attention(&desc, &AttentionData::default()).is_err());
        let config = Attention::choose(&device, &desc, extreme(rng), &knobs(rng))?.config;
        assert!(Attention::wgsl(&device, &desc, &config).unwrap().contains("fn main("));
        Ok(())
    });
}

#[test]
fn matvec_is_chosen_and_assembled_or_refused() {
    for_seeds(1500, |rng| {
        let (format, device) = (*rng.choice(Format::ALL).unwrap(), capabilities(rng));
        let columns = 256 * rng.u32(1..60);
        let single = MatvecDesc::new(format, mostly_in(rng, 1..9000), mostly(rng, columns));
        let desc = MatvecDesc { vectors: mostly_in(rng, 1..9), ..single };
        let default = Matvec::choose(&device, &desc, &Default::default())?.config.to_string();
        let knobs = default.split(' ').filter_map(|pair| {
            let usual = 1 << rng.u32(0..7) >> rng.u32(0..2);
            let value = sometimes(rng, |rng| mostly(rng, usual))?;
            Some(format!("{}={value}", pair.split_once('=')?.0))
        });
        let config =
            Matvec::choose(&device, &desc, &Vec::from_iter(knobs).join(" ").parse()?)?.config;
        assert!(Matvec::wgsl(&device, &desc, &config).unwrap().contains("fn main("));
        Ok(())
    });
}

#[test]
fn kernels_are_listed_or_refused() {
    for_seeds(20, |rng| kernels(&capabilities(rng)).map(|all| assert!(all.len() > 200)));
}

#[test]
fn caches_step_or_are_refused() {
    let context = device::cramped();
    let [q, k, v, out] = [(); 4].map(|()| context.allocate(1 << 14, 4).unwrap());
    let buffers = LayerBuffers::new(q, k, v, out);
    let knobs = "kernel=vec q=1 heads=1".parse().unwrap();
    for_seeds(200, |rng| {
        let desc = KvCacheDesc {
            sequences: mostly_in(rng, 2..5),
            step_sizes: vec![2, mostly(rng, 1)],
            paging: paging(rng),
            ..KvCacheDesc::new(mostly(rng, 2), mostly(rng, 1), 32, mostly(rng, 50), Format::Q8_0)
        };
        let options = PlanOptions { knobs, min_keys: mostly(rng, 0) };
        let mut cache = KvCache::with_options(context, &desc, &options)?;
        let layer = cache.add_layer(&buffers)?;
        let (sequence, tokens) = (mostly(rng, 1), mostly(rng, 2));
        cache.truncate(mostly(rng, 0), extreme(rng))?;
        context.run_blocking(|pass| {
            let step = cache.step_some(pass, &[sequence, sequence], tokens)?;
            step.append(pass, &layer)?;
            step.attend(pass, &layer)
        })?;
        assert_eq!(cache.lengths()[sequence as usize], tokens);
        Ok(())
    });
}

#[test]
fn bytes_make_the_round_trip_or_are_refused() {
    let context = device::cramped();
    let data = sample::blocks(Format::Q8_0, 1, 32 * 20_000).unwrap();
    for_seeds(200, |rng| {
        let [bytes, row_bytes] = [1..600_000, 0..99].map(|usual| mostly_in(rng, usual));
        let wide = |rng: &mut Rng, number: u32| u64::from(number) << (mostly(rng, 0) % 33);
        let region = context.allocate(wide(rng, bytes), wide(rng, row_bytes))?;
        let start = 2 * u64::from(mostly_in(rng, 0..1000));
        let region = region.slice(start..start + u64::from(mostly_in(rng, 0..600_000)));
        let data = &data[..data.len().min(region.len() as usize + rng.usize(0..8) / 7)];
        context.write(&region, data)?;
        assert!(context.download_blocking::<u8>(&region.slice(0..data.len() as u64))? == data);
        Ok(())
    });
}

#[test]
fn results_beyond_any_memory_are_errors() {
    let repeated = Some(Strides { row: 0, head: 0, sequence: 0 });
    let desc =
        AttentionDesc { queries: 1 << 22, ..AttentionDesc::new(1 << 21, 1, 8, 1, Format::F16) };
    let broadcast = AttentionDesc { q_strides: repeated, ..desc.clone() };
    let one_row = AttentionCase::sample(&broadcast, 1).unwrap();
    let column = vec![0; 1 << 23];
    for error in [
        AttentionCase::sample(&desc, 1).err(),
        cpu::attention(&broadcast, &one_row.data()).err(),
        cpu::matvec(Format::F8_E4M3, &column, 1 << 23, 1, &vec![0.0; 1 << 23]).err(),
        sample::blocks(Format::F32, 1, 1 << 60).err(),
    ] {
        assert!(matches!(error, Some(Error::OutOfHostMemory { .. })), "{error:?}");
    }
    let error = device::portable().allocate(u64::MAX, 4).err();
    assert!(matches!(error, Some(Error::OutOfRange { .. })), "{error:?}");
}
