//! The whole test suite, as one executable so that it links once.

mod any_input;
mod attention;
mod cache;
mod context;
mod cpu_reference;
mod dequantize;
mod faults;
mod frame_loop;
mod gguf_reader;
mod gguf_refusals;
mod hardware;
mod matmul;
mod matvec;
mod matvec_tuning;
mod measure;
mod non_finite;
mod own_shader;
mod profiles;
mod quantize;
mod shaders;
mod support;
#[cfg(feature = "cli")]
mod tool;
