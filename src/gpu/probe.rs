//! Small kernels that show whether advertised features work.

use super::Context;
use crate::shader::{Shader, WorkgroupMemory};
use crate::{Capabilities, Error, Result, Tier};

const THREADS: u32 = 128;

/// The context's capabilities, raised to the highest tier up to `offered` that passes its probe.
pub(super) async fn capabilities(
    context: &Context,
    adapter: &wgpu::Adapter,
    offered: Tier,
) -> Result<Capabilities> {
    let mut found = context.capabilities().clone();
    found.keeps_f16_subnormals = keeps_f16_subnormals(context).await?;
    found.rounds_to_f16 = rounds_to_f16(context).await?;
    for tier in [Tier::Subgroups, Tier::Matrices].into_iter().filter(|tier| *tier <= offered) {
        let outcome = match tier {
            Tier::Matrices => {
                matrix_size(context, adapter, &found).await.map(|size| found.matrix_size = size)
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

async fn matrix_size(
    context: &Context,
    adapter: &wgpu::Adapter,
    found: &Capabilities,
) -> Result<u32> {
    use wgpu::CooperativeScalarType::{F16, F32};
    let shapes = adapter.cooperative_matrix_properties();
    let listed = |size: &u32| {
        shapes.iter().any(|s| {
            [s.m_size, s.n_size, s.k_size] == [*size; 3] && (s.ab_type, s.cr_type) == (F16, F32)
        })
    };
    let size = [16, 8].into_iter().find(listed);
    let size = size.ok_or_else(|| Error::Driver("no square f16 shape has f32 sums".to_owned()))?;
    // Kernels deal out tiles by subgroup, so they must know how many there are.
    let info = context.adapter_info();
    if info.backend != wgpu::Backend::Metal && info.subgroup_max_size != found.subgroup_width {
        return Err(Error::Driver("the subgroup width varies between pipelines".to_owned()));
    }
    let shader = matrix_probe(found, size);
    judge_matrices(size, bytemuck::cast_slice(&run(context, shader, size * size).await?))?;
    Ok(size)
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
    fn matrices_that_flush_subnormals_fail() {
        assert!(judge_matrices(8, &[0.0; 64]).is_err());
    }
}
