//! What the page in `page/` calls: wgquant and the shared model code, compiled to wasm.

#![cfg(target_family = "wasm")]

mod bench;
mod chat;
mod check;
mod file;

use js_sys::Function;
use serde_json::json;
use wasm_bindgen::prelude::*;
use wgquant::{Context, Options};

/// The browser's GPU.
#[wasm_bindgen]
pub struct Gpu {
    context: Context,
}

#[wasm_bindgen]
impl Gpu {
    /// Opens the high-performance adapter.
    pub async fn open() -> Result<Gpu, JsError> {
        console_error_panic_hook::set_once();
        Ok(Self { context: Context::open(&Options::default()).await? })
    }

    /// What wgquant found, as pairs of a name and a value.
    pub fn describe(&self) -> JsValue {
        let found = self.context.capabilities();
        to_js(&json!([
            ["Kind", if found.software { "software: right, but slow" } else { "hardware" }],
            ["Kernel tier", found.tier.name()],
            [
                "Largest binding",
                format!("{} MiB", found.limits.max_storage_buffer_binding_size >> 20)
            ],
            [
                "Workgroup memory",
                format!("{} KiB", found.limits.max_compute_workgroup_storage_size >> 10)
            ],
        ]))
    }
}

fn to_js(value: &serde_json::Value) -> JsValue {
    js_sys::JSON::parse(&value.to_string()).unwrap_throw()
}

/// Hands `value` to one of the page's callbacks, and gives its answer.
fn tell(callback: &Function, value: &serde_json::Value) -> JsValue {
    callback
        .call1(&JsValue::NULL, &to_js(value))
        .unwrap_or_else(|error| wasm_bindgen::throw_val(error))
}

/// An error with all its causes, for the page to show.
fn explain(error: anyhow::Error) -> JsError {
    JsError::new(&format!("{error:#}"))
}
