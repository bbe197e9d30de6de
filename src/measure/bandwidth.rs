//! The device's memory bandwidth, as a shader sees it.

use super::inputs::{rotation, sampled};
use super::timer::Timer;
use crate::shader::Shader;
use crate::{Capabilities, Context, Format, Result, Tier};

/// Lines of 16 bytes that a thread moves.
const DEPTH: u32 = 4;
const THREADS: u32 = 256;

pub(crate) fn copy_shader(capabilities: &Capabilities) -> Shader {
    let mut shader = Shader::new("kernels/copy.wgsl", capabilities, Tier::Portable);
    shader.constant("THREADS", capabilities.threads(THREADS)).constant("DEPTH", DEPTH);
    shader
}

impl Timer {
    /// The speed of a copy kernel in GB/s, counting the bytes read and the bytes written.
    pub async fn copy_bandwidth(&self, context: &Context) -> Result<f64> {
        let capabilities = context.capabilities();
        let threads = capabilities.threads(THREADS);
        let share = 16 * DEPTH * threads;
        let wanted = if capabilities.software { 16 << 20 } else { 512 << 20 };
        let most =
            capabilities.binding_bytes().min(capabilities.limits.max_buffer_size).min(wanted);
        let workgroups = (most / u64::from(share)).clamp(1, capabilities.max_workgroups());
        let (bytes, grid) = (workgroups * u64::from(share), capabilities.grid(workgroups)?);

        let kernel = context.compile(&copy_shader(capabilities))?;
        let copy = |seed: u32| {
            let (from, _) =
                sampled(context, Format::F32, seed.into(), workgroups as u32, share / 4)?;
            let from = from.window(capabilities, "the source", 0..bytes)?;
            let to = context.allocate(bytes, 16)?.window(capabilities, "the copy", 0..bytes)?;
            context.bind(&kernel).storage("source", &from).storage("destination", &to).finish()
        };
        let pairs = if bytes == wanted { 1 } else { rotation(context, 2 * bytes) };
        let copies = (0..pairs).map(copy).collect::<Result<Vec<_>>>()?;
        let timing = self.time(context, 16, |pass, index| {
            copies[index as usize % copies.len()].record(pass, [], grid);
            Ok(())
        });
        Ok(timing.await?.gb_per_s(2 * bytes))
    }
}
