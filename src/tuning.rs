//! How kernels are configured: knobs, profiles and ggml's table for Apple GPUs. None of it needs a GPU.
//!
//! The table gives the vec attention kernel its (Q, NE). **Q** is the number of query rows that share
//! each load of K and V, and **NE** the number of keys that a team of 32 lanes handles at once.
//!
//! ```
//! use wgquant::Format;
//! use wgquant::tuning::{AppleGpu, AppleSku, Rule, pick};
//!
//! let gpu = AppleGpu::from_adapter_name("Apple M1");
//! assert_eq!(gpu.sku, AppleSku::M1);
//! let found = pick(gpu, Format::F16, 64, 64, 8192, 1);
//! assert_eq!((found.q, found.ne, found.rule), (1, 4, Rule::SkuDefault));
//! ```

pub use crate::apple::{AppleGpu, AppleSku, KV_BUCKET_STARTS, Pick, Row, Rule, pick};
pub use crate::ops::attention::profile::Shape;
pub use crate::ops::attention::{Config, Kernel, Knobs, MatrixConfig, Tiling, VecConfig};
pub use crate::ops::choice::{Choice, Origin};
pub use crate::ops::matvec::{MatvecConfig, MatvecKnobs, MatvecShape};
pub use crate::ops::profile::AnyShape;
pub use crate::ops::tunable::Entry;
pub use crate::profile::{Profile, ProfileError};
