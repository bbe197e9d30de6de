//! Why a profile cannot be used.

use super::{FORMAT_VERSION, Profile};

/// Why a profile cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum ProfileError {
    /// Bytes that are not UTF-8.
    #[error("it is not UTF-8 text; save it with that encoding")]
    NotUtf8,
    /// More than [`Profile::MAX_BYTES`].
    #[error("it has over {} bytes, which no profile has", Profile::MAX_BYTES)]
    TooLarge,
    /// A format that only a later release reads.
    #[error("it has format {found}, and this release of wgquant reads up to {FORMAT_VERSION}")]
    Newer { found: u32 },
    /// Text that breaks the format.
    #[error("line {line}: {problem}")]
    Damaged { line: usize, problem: String },
    /// A profile of another adapter, back end or tier.
    #[error("it was measured on {found}, and this is {wanted}")]
    Foreign { found: String, wanted: String },
}
