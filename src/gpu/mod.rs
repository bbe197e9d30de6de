//! The device: what it can do, how shaders are assembled for it, and how bytes get there and back.

mod capabilities;
mod context;
pub(crate) mod decoder;
mod kernel;
mod metal;
mod open;
mod polling;
mod probe;
mod region;
mod scalar;
mod shader;
#[cfg(not(target_family = "wasm"))]
pub(crate) mod spirv;
mod transfer;

pub use capabilities::{Capabilities, Tier};
pub use context::Context;
pub use open::Options;
pub use region::Region;

pub(crate) use capabilities::{MULTIPROCESSOR_BYTES, MULTIPROCESSORS};
pub(crate) use decoder::{Source, staged_bytes};
pub(crate) use kernel::{Dispatch, Kernel, begin_pass};
pub(crate) use probe::probes;
pub(crate) use region::Window;
pub(crate) use scalar::MAX_SCALAR;
pub(crate) use shader::{Shader, wgsl};
pub(crate) use transfer::lost;
