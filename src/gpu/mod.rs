//! The device: opening and probing it, running kernels on it, and getting bytes there and back.

mod bind;
mod compile;
mod context;
mod describe;
mod digits;
mod dispatch;
mod dx12;
mod errors;
mod kernel;
mod matrices;
mod metal;
mod open;
mod options;
mod polling;
mod probe;
mod region;
#[cfg(not(target_family = "wasm"))]
pub(crate) mod spirv;
#[cfg(test)]
pub(crate) mod strays;
mod submits;
mod transfer;
#[cfg(any(windows, target_os = "linux", target_os = "android", target_os = "freebsd"))]
mod vulkan;

pub use context::Context;
pub use options::Options;
pub use region::Region;

pub(crate) use dispatch::{Dispatch, begin_pass};
pub(crate) use errors::lost;
pub(crate) use kernel::Kernel;
pub(crate) use probe::probes;
pub(crate) use region::Window;
pub(crate) use submits::Submits;
pub(crate) use transfer::receipt_shader;
