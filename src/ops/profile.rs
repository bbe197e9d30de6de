//! Reading a profile, which takes the schema of every operation that can be tuned.

use super::attention;
use crate::profile::{Profile, ProfileError};

impl Profile {
    /// Reads a profile of this release's format or an earlier one. Letter case, blank lines, `#`
    /// comments, a byte-order mark, and the quotes and separators that a spreadsheet adds make no
    /// difference. Entries of an operation that this release does not know are kept.
    pub fn parse(bytes: &[u8]) -> Result<Self, ProfileError> {
        // Attention stays first, since format 1 holds its entries alone.
        Self::read(bytes, &[attention::profile::SCHEMA])
    }
}
