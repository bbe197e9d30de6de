//! Small kernels that show whether advertised features work.

use super::{Context, matrices};
use crate::shader::{Shader, WorkgroupMemory};
use crate::{Capabilities, Error, Result, Tier};

const THREADS: u32 = 128;

/// The context's capabilities, raised to the highest tier up to `offered` that passes its probe.
/// `shapes` are those of the adapter's matrices.
pub(super) async fn capabilities(
    context: &Context,
    shapes: &[wgpu::CooperativeMatrixProperties],
    offered: Tier,
) -> Result<Capabilities> {
    let mut found = context.capabilities().clone();
    found.keeps_f16_subnormals = keeps_f16_subnormals(context).await?;
    found.rounds_to_f16 = rounds_to_f16(context).await?;
    for tier in [Tier::Subgroups, Tier::Matrices].into_iter().filter(|tier| *tier <= offered) {
        let outcome = match tier {
            Tier::Matrices => {
                let side = matrices::side(context.adapter_info(), shapes, found.subgroup_width);
                let Some(side) = side else { break };
                multiply(context, &found, side).await.map(|()| found.matrix_size = side)
            }
            _ => subgroup_width(context).await.map(|width| found.subgroup_width = width),
        };
        if let Err(error) = outcome {
            log::warn!(
                "the device advertises {tier}, but they fail their probe, so the {} tier runs: {error}",
                found.tier
            );
            break;
        }
        found.tier = tier;
    }
    Ok(found)
}

async fn keeps_f16_subnormals(context: &Context) -> Result<bool> {
    let words = run(context, subnormal_probe(context.capabilities()), THREADS).await?;
    Ok((0..).zip(words).all(|(thread, word)| word == 3 * (thread + 1)))
}

async fn rounds_to_f16(context: &Context) -> Result<bool> {
    let shader = rounding_probe(context.capabilities());
    Ok(run(context, shader, THREADS).await?.iter().all(|&wrong| wrong == 0))
}

async fn subgroup_width(context: &Context) -> Result<u32> {
    let shader = subgroup_probe(context.capabilities());
    let width = judge_subgroups(&run(context, shader, 2 * THREADS).await?)?;
    // A driver may pick a width for each pipeline. Apple GPUs have one, but Metal reports a fixed range.
    let info = context.adapter_info();
    let fixed = info.backend == wgpu::Backend::Metal && info.name.starts_with("Apple");
    Ok(if fixed { width } else { width.min(info.subgroup_min_size.max(4)) })
}

/// The subgroup width, if every thread saw the same one and summed its own run of threads.
fn judge_subgroups(words: &[u32]) -> Result<u32> {
    let width = words[0];
    let sum = |thread: u32| (0..width).map(|lane| (thread / width * width + lane).pow(2)).sum();
    let right = (4..=THREADS).contains(&width)
        && (0..).zip(words.chunks(2)).all(|(thread, seen)| seen == [width, sum(thread)]);
    if right { Ok(width) } else { Err(Error::Driver(format!("wrong sums across {width} lanes"))) }
}

async fn multiply(context: &Context, found: &Capabilities, size: u32) -> Result<()> {
    let product = run(context, matrix_probe(found, size), size * size).await?;
    judge_matrices(size, bytemuck::cast_slice(&product))
}

/// Checks the product of the two matrices that `kernels/probe_matrices.wgsl` describes. It is exact.
fn judge_matrices(size: u32, product: &[f32]) -> Result<()> {
    let entry = |row: u32, column: u32| {
        let term = |k: u32| ((7 * row + 3 * k) % 16) as i32 * ((5 * column + k) as i32 % 256 - 128);
        (0..size).map(term).sum::<i32>() as f32 / (1 << 24) as f32
    };
    let right =
        (0..).zip(product).all(|(index, found)| *found == entry(index / size, index % size));
    if right {
        Ok(())
    } else {
        Err(Error::Driver(format!("a wrong product of {size} by {size} matrices")))
    }
}

/// Runs one workgroup of `shader`, and returns the `words` that it wrote.
async fn run(context: &Context, shader: Shader, words: u32) -> Result<Vec<u32>> {
    let result = context.allocate(4 * u64::from(words), 4)?;
    let window = result.window(context.capabilities(), "the probe's result", 0..result.len())?;
    let dispatch = context.bind(&context.compile(&shader)?).storage("result", &window).finish()?;
    context
        .run(|pass| {
            dispatch.record(pass, [], [1; 3]);
            Ok(())
        })
        .await?;
    context.download(&result).await
}

fn probe(path: &str, capabilities: &Capabilities, tier: Tier) -> Shader {
    let mut shader = Shader::new(path, capabilities, tier);
    shader.constant("THREADS", THREADS);
    shader
}

fn subnormal_probe(capabilities: &Capabilities) -> Shader {
    probe("kernels/probe_subnormals.wgsl", capabilities, Tier::Portable)
}

fn rounding_probe(capabilities: &Capabilities) -> Shader {
    probe("kernels/probe_rounding.wgsl", capabilities, Tier::Portable)
}

fn subgroup_probe(capabilities: &Capabilities) -> Shader {
    probe("kernels/probe_subgroups.wgsl", capabilities, Tier::Subgroups)
}

fn matrix_probe(capabilities: &Capabilities, size: u32) -> Shader {
    let memory = WorkgroupMemory::default().small(&["alignment"]);
    let mut shader = probe("kernels/probe_matrices.wgsl", capabilities, Tier::Matrices);
    shader.constant("SIDE", size).constant("WIDTH", capabilities.subgroup_width).workgroup_memory(
        memory.array("staged", 8, 2 * size * size / 4).array("product", 4, size * size),
    );
    shader
}

/// The probes that such a device has passed, by name.
pub(crate) fn probes(capabilities: &Capabilities) -> Vec<(&'static str, Shader)> {
    let mut probes = vec![
        ("subnormal probe", subnormal_probe(capabilities)),
        ("rounding probe", rounding_probe(capabilities)),
    ];
    if capabilities.tier >= Tier::Subgroups {
        probes.push(("subgroup probe", subgroup_probe(capabilities)));
    }
    if capabilities.tier == Tier::Matrices {
        probes.push(("matrix probe", matrix_probe(capabilities, capabilities.matrix_size)));
    }
    probes
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the probe returns on a device that reports `claimed` lanes and runs `real`.
    fn report(claimed: u32, real: u32) -> Vec<u32> {
        let sum = |thread: u32| (thread / real * real..).take(real as usize).map(|t| t * t).sum();
        (0..THREADS).flat_map(|thread| [claimed, sum(thread)]).collect()
    }

    #[test]
    fn subgroups_pass_only_at_their_true_width() {
        assert_eq!(judge_subgroups(&report(32, 32)), Ok(32));
        assert!(judge_subgroups(&report(32, 16)).is_err());
        assert!(judge_subgroups(&[0; 2 * THREADS as usize]).is_err());
    }

    #[test]
    #[cfg(not(target_family = "wasm"))]
    fn matrices_that_do_not_suit_are_not_said_to_fail_a_probe() {
        use log::LevelFilter::Info;
        use wgpu::CooperativeScalarType::{F16, F32};

        use crate::logs::{logged, logged_at};

        let options = crate::Options { tier: Some(Tier::Subgroups), ..Default::default() };
        let real = Context::open_blocking(&options).unwrap();
        let Capabilities { tier, subgroup_width: width, .. } = *real.capabilities();
        assert_eq!(tier, Tier::Subgroups);
        let shape = |cr_type| wgpu::CooperativeMatrixProperties {
            m_size: 16,
            n_size: 16,
            k_size: 16,
            ab_type: F16,
            cr_type,
            saturating_accumulation: false,
        };
        // The first is like RDNA3.
        for (widest, sums, reason) in [(2 * width, F32, "one width"), (width, F16, "f32 sums")] {
            let info = wgpu::AdapterInfo {
                backend: wgpu::Backend::Vulkan,
                subgroup_min_size: width,
                subgroup_max_size: widest,
                ..real.adapter_info().clone()
            };
            let known = real.capabilities().clone();
            let posing =
                Context::unprobed(real.device(), real.queue(), info, known, false).unwrap();
            let probe = || {
                let found =
                    pollster::block_on(capabilities(&posing, &[shape(sums)], Tier::Matrices));
                found.unwrap().tier
            };
            assert_eq!(logged(probe), (Tier::Subgroups, String::new()));
            let (_, log) = logged_at(Info, probe);
            assert!(log.contains(reason) && !log.contains("fail"), "{log}");
        }
    }

    #[test]
    fn matrices_that_flush_subnormals_fail() {
        assert!(judge_matrices(8, &[0.0; 64]).is_err());
    }
}
