//! The self-check, and the browser's verdict on every kernel.

use std::collections::HashSet;

use js_sys::Function;
use serde_json::json;
use wasm_bindgen::prelude::*;
use wgquant::{Capabilities, measure, wgpu};

use crate::{Gpu, tell};

#[wasm_bindgen]
impl Gpu {
    /// Runs the self-check. `each` gets `{operation, name, passed, detail}` for every item.
    pub async fn check(&self, each: Function) -> bool {
        let report = |item: &measure::CheckItem| {
            let detail = match &item.outcome {
                Ok(measured) => format!("NMSE {:.1e}", measured.comparison.nmse),
                Err(error) => error.to_string(),
            };
            let measure::CheckItem { operation, name, .. } = item;
            let passed = item.passed();
            tell(
                &each,
                &json!({"operation": operation, "name": name, "passed": passed, "detail": detail}),
            );
        };
        measure::check(&self.context, report).await.passed()
    }

    /// Compiles every kernel for this adapter, for hardware like it, and for WebGPU's defaults.
    /// `each` gets `{name, total, error}` for every one.
    #[wasm_bindgen(js_name = compileKernels)]
    pub async fn compile_kernels(&self, each: Function) -> Result<(), JsError> {
        let mut hardware = self.context.capabilities().clone();
        hardware.software = false;
        let mut kernels = wgquant::kernels(self.context.capabilities())?;
        kernels.extend(wgquant::kernels(&hardware)?);
        kernels.extend(wgquant::kernels(&Capabilities::portable(wgpu::Backend::BrowserWebGpu))?);
        let mut seen = HashSet::new();
        kernels.retain(|kernel| seen.insert(kernel.wgsl.clone()));
        for kernel in &kernels {
            let error = compile(self.context.device(), &kernel.wgsl).await.map(|e| e.to_string());
            tell(&each, &json!({"name": kernel.name, "total": kernels.len(), "error": error}));
        }
        Ok(())
    }
}

/// Stops at the shader module, where the browser judges the WGSL. Making a pipeline of every kernel
/// takes a software driver about eight minutes.
async fn compile(device: &wgpu::Device, wgsl: &str) -> Option<wgpu::Error> {
    let scope = device.push_error_scope(wgpu::ErrorFilter::Validation);
    let source = wgpu::ShaderSource::Wgsl(wgsl.into());
    let _module = device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    scope.pop().await
}
