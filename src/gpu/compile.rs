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
        if let Some(kernel) = self.kernels().get(shader) {
            return Ok(kernel.clone());
        }
        let source = shader.source();
        let kernel = self.create(|| Kernel::new(self.device(), shader, &source))??;
        self.kernels().insert(shader.clone(), kernel.clone());
        Ok(kernel)
    }

    /// [`Self::compile`] for several shaders, side by side where there are threads.
    pub(crate) fn compile_all(&self, shaders: &[Shader]) -> Result<Vec<Kernel>> {
        #[cfg(not(target_family = "wasm"))]
        self.compile_ahead(shaders);
        shaders.iter().map(|shader| self.compile(shader)).collect()
    }

    /// Fills the cache on a thread for each core. A shader that fails, or gets no thread, is left out.
    #[cfg(not(target_family = "wasm"))]
    fn compile_ahead(&self, shaders: &[Shader]) {
        use std::collections::HashSet;
        use std::sync::Mutex;
        use std::thread;

        let missing: HashSet<_> =
            shaders.iter().filter(|shader| !self.kernels().contains_key(shader)).collect();
        if missing.len() < 2 {
            return;
        }
        let threads = thread::available_parallelism().map_or(1, usize::from).min(missing.len());
        let queue = Mutex::new(missing.into_iter());
        let next = || queue.lock().ok()?.next();
        let work = || std::iter::from_fn(next).for_each(|shader| drop(self.compile(shader)));
        thread::scope(|scope| {
            for _ in 0..threads {
                drop(thread::Builder::new().stack_size(COMPILER_STACK).spawn_scoped(scope, work));
            }
        });
    }

    fn kernels(&self) -> MutexGuard<'_, HashMap<Shader, Kernel>> {
        self.shared.kernels.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
