//! The limits on what is read, and why a profile cannot be used.

/// The version of the format that is written. Every earlier one is read too.
pub(super) const FORMAT_VERSION: u32 = 2;
/// The largest text that is read.
pub(super) const MAX_BYTES: usize = 4 << 20;

/// Why a profile cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum ProfileError {
    /// Bytes that are not UTF-8.
    #[error("it is not UTF-8 text; save it with that encoding")]
    NotUtf8,
    /// More than [`Profile::MAX_BYTES`](super::Profile::MAX_BYTES).
    #[error("it has over {MAX_BYTES} bytes, which no profile has")]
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
