//! The trait that each tunable operation's shape implements.

use std::fmt::Display;
use std::hash::Hash;
use std::str::FromStr;

use super::fields::Fields;
use crate::shader::Shader;
use crate::{Capabilities, Error, Result};

/// The part of a call that a profile tells apart. It prints as `name=value` words.
///
/// A *size* is a number that changes between the calls of one plan, such as attention's key count.
/// A shape has an entry for each bucket of sizes.
pub(crate) trait Tunable: Copy + Ord + Display + Sync {
    /// The operation's name: one lower-case word.
    const OPERATION: &str;
    /// The least size of each bucket, ascending from 0. Without a size, there is one bucket.
    const BUCKET_STARTS: &[u32] = &[0];

    /// A whole configuration. It prints as its knobs parse.
    type Config: Copy + Eq + Display + Into<Self::Knobs> + Send + Sync;
    /// Part of one.
    type Knobs: Copy + Default + Eq + Hash + Display + FromStr<Err = Error>;

    fn from_fields(fields: &Fields<'_>) -> Result<Self, String>;

    /// The configuration, if every knob is set.
    fn whole(knobs: &Self::Knobs) -> Option<Self::Config>;

    /// What a plan makes of `knobs`. It fails if the shape is not valid.
    fn choose(
        &self,
        capabilities: &Capabilities,
        size: u32,
        knobs: &Self::Knobs,
    ) -> Result<Self::Config>;

    /// The shader that the tuner times. It fails if the shape or `config` is not valid.
    fn shader(
        &self,
        capabilities: &Capabilities,
        size: u32,
        config: &Self::Config,
    ) -> Result<Shader>;
}
