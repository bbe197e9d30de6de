//! Reads GGUF, the file format of ggml's models: metadata, and where each tensor's bytes are.
//!
//! [`Model::open`] takes a path. [`Header::read`] takes any seekable source, and [`Header::parse`]
//! the first bytes of a file that is read in slices. None of them touches the tensors' data.
//!
//! ```
//! use wgquant::{cpu, gguf::Model};
//!
//! let model = Model::open("tests/data/quantize-golden.gguf")?;
//! let tensor = model.header().tensor("Q4_0")?;
//! assert_eq!(tensor.dims, [96, 165]);
//! let values = cpu::dequantize(tensor.format()?, &model.read(tensor)?)?;
//! assert_eq!(values.len(), 96 * 165);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod header;
mod model;
mod parse;
mod tensor;
mod tensor_type;
mod value;

pub use error::Error;
pub use header::Header;
pub use model::Model;
pub use tensor::Tensor;
pub use tensor_type::TensorType;
pub use value::{Array, Strings, Value};

/// The most bytes in a header. One with a vocabulary of 250,000 tokens takes about 10 MB.
pub const MAX_HEADER_BYTES: u64 = 64 << 20;
/// The most tensors in a model, all its parts together.
pub const MAX_TENSORS: u64 = 65_536;
/// The most metadata entries. An array inside an array counts as an entry too.
pub const MAX_ENTRIES: u64 = 16_384;
/// The most arrays within one another.
pub const MAX_NESTING: u64 = 8;
/// The most bytes in a metadata key.
pub const MAX_KEY_BYTES: u64 = 65_535;
/// The most bytes in a tensor's name.
pub const MAX_NAME_BYTES: u64 = 256;
/// The most dimensions of a tensor.
pub const MAX_DIMS: u64 = 4;
