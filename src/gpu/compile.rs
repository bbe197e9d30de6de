//! Compiling each shader once, and several side by side.

use std::collections::HashMap;
use std::sync::{MutexGuard, PoisonError};

use super::context::Context;
use super::kernel::Kernel;
use crate::Result;
use crate::shader::Shader;

/// The stack of a thread that compiles. Shader compilers recurse deeply.
#[cfg(not(target_family = "wasm"))]
const COMPILER_STACK: usize = 8 << 20;

impl Context {
    /// Compiles `shader`, unless this context already has.
    pub(crate) fn compile(&self, shader: &Shader) -> Result<Kernel> {
        self.compile_source(shader, &shader.source())
    }

    /// [`Self::compile`] for several shaders, side by side where there are threads.
    pub(crate) fn compile_all(&self, shaders: &[Shader]) -> Result<Vec<Kernel>> {
        let sources: Vec<_> = shaders.iter().map(|shader| (shader.source(), shader)).collect();
        #[cfg(not(target_family = "wasm"))]
        self.compile_ahead(&sources);
        sources.iter().map(|(source, shader)| self.compile_source(shader, source)).collect()
    }

    fn compile_source(&self, shader: &Shader, source: &str) -> Result<Kernel> {
        if let Some(kernel) = self.kernels().get(source) {
            return Ok(kernel.clone());
        }
        let kernel = self.create(|| Kernel::new(self.device(), shader, source))??;
        self.kernels().insert(source.to_owned(), kernel.clone());
        Ok(kernel)
    }

    /// Fills the cache on a thread for each core. A shader that fails, or gets no thread, is left out.
    #[cfg(not(target_family = "wasm"))]
    fn compile_ahead(&self, sources: &[(String, &Shader)]) {
        use std::sync::Mutex;
        use std::thread;

        let mut missing: HashMap<_, _> =
            sources.iter().map(|(source, shader)| (source, *shader)).collect();
        missing.retain(|source, _| !self.kernels().contains_key(*source));
        if missing.len() < 2 {
            return;
        }
        let threads = thread::available_parallelism().map_or(1, usize::from).min(missing.len());
        let queue = Mutex::new(missing.into_iter());
        let next = || queue.lock().ok()?.next();
        let work = || {
            std::iter::from_fn(next)
                .for_each(|(source, shader)| drop(self.compile_source(shader, source)))
        };
        thread::scope(|scope| {
            for _ in 0..threads {
                drop(thread::Builder::new().stack_size(COMPILER_STACK).spawn_scoped(scope, work));
            }
        });
    }

    fn kernels(&self) -> MutexGuard<'_, HashMap<String, Kernel>> {
        self.shared.kernels.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
