//! Why a file was refused.

use std::path::PathBuf;

use super::TensorType;

pub(super) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a GGUF file could not be read. Text from the file is quoted and escaped in the message.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum Error {
    /// The header is longer than the prefix given to [`Header::parse`](super::Header::parse).
    #[error("the header continues; parse the file's first {prefix_len} bytes")]
    NeedMore { prefix_len: u64 },

    /// The source failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),

    /// Another error, and the file that it concerns.
    #[error("{path:?}: {cause}")]
    InFile { path: PathBuf, cause: Box<Error> },

    /// A file of no kind that is recognised.
    #[error("this is not a GGUF file: it starts with \"{}\"", .0.escape_ascii())]
    NotGguf([u8; 4]),

    /// What a Git clone holds in place of a large file.
    #[error("this is a Git LFS pointer, not the model itself; fetch that with `git lfs pull`")]
    LfsPointer,

    /// A model in the safetensors format.
    #[error("this is a safetensors file, not GGUF; llama.cpp's convert_hf_to_gguf.py converts it")]
    Safetensors,

    /// A page saved in place of the file that it links to.
    #[error("this is a web page, not a GGUF file; download the file that the page links to")]
    WebPage,

    /// A file written for big-endian machines.
    #[error("this GGUF file is big-endian; convert it with the gguf package's gguf-convert-endian")]
    BigEndian,

    /// A version with another layout.
    #[error("GGUF version {0} is not supported, only 2 and 3")]
    Version(u32),

    /// A file that ends too soon.
    #[error(
        "the file is truncated, as by an incomplete download: it has {found} bytes, but at least {needed} are needed"
    )]
    Truncated { found: u64, needed: u64 },

    /// A size or count past one of this module's limits.
    #[error("{what} is {value}, over the limit of {limit}")]
    OverLimit { what: &'static str, value: u64, limit: u64 },

    /// A metadata value of no known type.
    #[error("a metadata value has the unknown type {0}")]
    UnknownValueType(u32),

    /// A metadata entry that is repeated, absent, or not what its key calls for.
    #[error("the metadata key {key:?} {problem}")]
    Metadata { key: String, problem: String },

    /// A tensor type that ggml no longer has.
    #[error(
        "the tensor {tensor:?} has the type {name}, which was removed from ggml; quantize the model again"
    )]
    RemovedType { tensor: String, name: &'static str },

    /// A tensor type that is newer than this library, or from a fork of ggml.
    #[error("the tensor {tensor:?} has the unknown type {id}")]
    UnknownType { tensor: String, id: u32 },

    /// Integers or F64 where a [`Format`](crate::Format) is needed.
    #[error("the tensor {tensor:?} holds {ty}, which is not a format that decodes to f32")]
    NotDecodable { tensor: String, ty: TensorType },

    /// A tensor whose name, shape or place is not valid.
    #[error("the tensor {tensor:?} {problem}")]
    Tensor { tensor: String, problem: String },

    /// A name that no tensor has.
    #[error("there is no tensor named {0:?}")]
    NoTensor(String),

    /// A part of a split model that is not beside the others. `number` counts from 1.
    #[error("part {number} of {count} of this split model is missing: there is no {path:?}")]
    MissingPart { number: u64, count: u64, path: PathBuf },

    /// Parts that do not make up one model.
    #[error("the parts of this split model do not fit together: {0}")]
    Split(String),
}

impl Error {
    pub(super) fn metadata(key: &str, problem: impl Into<String>) -> Self {
        Self::Metadata { key: key.to_owned(), problem: problem.into() }
    }

    pub(super) fn tensor(name: &str, problem: impl Into<String>) -> Self {
        Self::Tensor { tensor: name.to_owned(), problem: problem.into() }
    }
}

/// Returns `value` if it is at most `limit`.
pub(super) fn at_most(limit: u64, what: &'static str, value: u64) -> Result<u64> {
    if value > limit {
        return Err(Error::OverLimit { what, value, limit });
    }
    Ok(value)
}
