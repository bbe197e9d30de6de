//! The reference implementations. They need no GPU, and state what the shaders must compute.
//!
//! ```
//! use wgquant::{Format, compare, cpu, sample};
//!
//! let values = sample::normal(1, 256, 1.0);
//! let bytes = cpu::quantize(Format::Q8_0, &values)?;
//! let decoded = cpu::dequantize(Format::Q8_0, &bytes)?;
//! assert!(compare(&decoded, &values, 32)?.within(1e-3));
//! # Ok::<(), wgquant::Error>(())
//! ```

mod attention;
mod decode;
mod encode;
mod matvec;

pub use attention::{attention, merge};
pub use decode::{dequantize, dequantize_into};
pub use encode::quantize;
pub use matvec::{matmul, matvec};
