//! What can go wrong, and the checks that several modules share.

use crate::Format;

/// The result of a fallible wgquant call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. `what` names the argument or field at fault.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum Error {
    /// A name that matches nothing.
    #[error("{name:?} is no {what}; choose from {choices}")]
    UnknownName { what: &'static str, name: String, choices: String },

    /// A format that this operation does not take.
    #[error("{operation} does not take {format}; use one of {choices}")]
    UnsupportedFormat { operation: &'static str, format: Format, choices: String },

    /// A length that would end in the middle of a block.
    #[error("{what} {len} is not a multiple of {format}'s {}-element block", format.block_len())]
    PartialBlock { what: &'static str, len: u64, format: Format },

    /// A number that another must divide.
    #[error("{what} is {value}, which is not a multiple of {divisor}")]
    NotMultiple { what: &'static str, value: u64, divisor: u64 },

    /// A number outside its range.
    #[error("{what} is {value}, but must be from {min} to {max}")]
    OutOfRange { what: &'static str, value: u64, min: u64, max: u64 },

    /// A setting that breaks a rule other than a range or a divisor.
    #[error("{what} is {value}, but {rule}")]
    Invalid { what: &'static str, value: String, rule: &'static str },

    /// A slice whose length does not match the shape.
    #[error("{what} has length {found}, but its shape calls for {needed}")]
    WrongLength { what: &'static str, found: u64, needed: u64 },

    /// Fewer bytes than the shape and strides reach.
    #[error("{what} holds {found} bytes, but {needed} are needed")]
    TooShort { what: &'static str, found: u64, needed: u64 },

    /// A buffer created without a usage that the call needs.
    #[error("the buffer of {what} was created without {usage:?}")]
    MissingUsage { what: &'static str, usage: wgpu::BufferUsages },

    /// One buffer both written and read, which WebGPU forbids even in disjoint ranges.
    #[error("{output} shares a buffer with {input}; give what is written a buffer of its own")]
    Aliased { output: &'static str, input: &'static str },

    /// A row that no single binding can hold.
    #[error(
        "the row of {what} at byte {offset} crosses from one buffer range into the next, or exceeds one binding; cut ranges at rows"
    )]
    SplitRow { what: &'static str, offset: u64 },

    /// Work that exceeds a limit of the device.
    #[error("{what} needs {needed}, but the device allows {limit}")]
    DeviceLimit { what: &'static str, needed: u64, limit: u64 },

    /// A step that would take a sequence past a cache's capacity.
    #[error(
        "sequence {sequence} would hold {needed} tokens, but the cache has room for {capacity}"
    )]
    CacheFull { sequence: u32, needed: u64, capacity: u32 },

    /// A step that needs more pages than a cache's pool has left.
    #[error("the step needs {needed} more pages, but {free} are free; truncate a sequence")]
    OutOfPages { needed: u64, free: u32 },

    /// A sequence of a cache that lacks tokens, since a step of it did not run whole and in its turn.
    #[error(
        "a step of sequence {sequence} {fault}; truncate the sequence to {len} tokens to go on"
    )]
    StepLost { sequence: u32, len: u32, fault: &'static str },

    /// No GPU, not even a software one.
    #[error(
        "no GPU adapter was found ({0}). On Linux, install your GPU's Vulkan driver or the software one \
         (Debian, Ubuntu, Fedora: mesa-vulkan-drivers; Arch: vulkan-swrast); a browser needs WebGPU"
    )]
    NoAdapter(String),

    /// The device could not allocate.
    #[error("the GPU is out of memory")]
    OutOfMemory,

    /// A result or a sample too large for the host's memory.
    #[error("{what} would take {bytes} bytes, which is more than the host can allocate")]
    OutOfHostMemory { what: &'static str, bytes: u64 },

    /// The device was lost, or dropped submitted work.
    #[error("the GPU did not complete its work: {0}")]
    DeviceLost(String),

    /// wgpu or the driver refused something.
    #[error("the GPU driver reported: {0}")]
    Driver(String),

    /// An operation that was to be timed did not give the CPU reference's result.
    #[error("the GPU's result is wrong: {0}")]
    WrongResult(String),
}

/// Requires `value` to lie in `range`.
pub(crate) fn ensure_range(
    what: &'static str,
    value: impl Into<u64>,
    range: std::ops::RangeInclusive<u64>,
) -> Result<()> {
    let (value, (min, max)) = (value.into(), range.into_inner());
    if value < min || value > max {
        return Err(Error::OutOfRange { what, value, min, max });
    }
    Ok(())
}

/// Requires `divisor` to divide `value`.
pub(crate) fn ensure_multiple(
    what: &'static str,
    value: impl Into<u64>,
    divisor: impl Into<u64>,
) -> Result<()> {
    let (value, divisor) = (value.into(), divisor.into());
    if !value.is_multiple_of(divisor) {
        return Err(Error::NotMultiple { what, value, divisor });
    }
    Ok(())
}

/// Requires a slice to have exactly the length that its shape calls for.
pub(crate) fn ensure_length(what: &'static str, found: usize, needed: u64) -> Result<()> {
    if found as u64 != needed {
        return Err(Error::WrongLength { what, found: found as u64, needed });
    }
    Ok(())
}

/// Requires `found` bytes to be at least `needed`.
pub(crate) fn ensure_bytes(what: &'static str, found: u64, needed: u64) -> Result<()> {
    if found < needed {
        return Err(Error::TooShort { what, found, needed });
    }
    Ok(())
}

/// Requires `holds`; `rule` completes the sentence "`what` is `value`, but ...".
pub(crate) fn ensure(
    holds: bool,
    what: &'static str,
    value: impl std::fmt::Display,
    rule: &'static str,
) -> Result<()> {
    if !holds {
        return Err(Error::Invalid { what, value: value.to_string(), rule });
    }
    Ok(())
}

/// Requires what is `needed` to be within the device's `limit`.
pub(crate) fn ensure_within(
    what: &'static str,
    needed: impl Into<u64>,
    limit: impl Into<u64>,
) -> Result<()> {
    let (needed, limit) = (needed.into(), limit.into());
    if needed > limit {
        return Err(Error::DeviceLimit { what, needed, limit });
    }
    Ok(())
}

/// `len` zeros. Unlike `vec!`, it does not abort if a descriptor asks for more than there is.
pub(crate) fn zeros<T: bytemuck::Zeroable>(what: &'static str, len: u64) -> Result<Vec<T>> {
    let values = usize::try_from(len).ok().and_then(|len| bytemuck::try_zeroed_vec(len).ok());
    values.ok_or(Error::OutOfHostMemory { what, bytes: len.saturating_mul(size_of::<T>() as u64) })
}
