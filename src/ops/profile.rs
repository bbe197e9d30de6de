//! The list of operations that can be tuned, and what concerns the entries of them all.

use std::fmt;

use super::attention::profile::Shape;
use super::matvec::MatvecShape;
use super::tunable::{Entry, Tunable};
use crate::Capabilities;
use crate::profile::{Profile, ProfileError, Schema};

/// Defines [`AnyShape`], and the macro `with_shape!`. `$d` is the dollar sign of that macro.
macro_rules! operations {
    ($d:tt $($(#[$doc:meta])* $variant:ident($shape:ident),)*) => {
        /// A shape of any operation that can be tuned. It prints as the operation and its shape.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum AnyShape {
            $($(#[$doc])* $variant($shape),)*
        }

        $(impl From<$shape> for AnyShape {
            fn from(shape: $shape) -> Self {
                Self::$variant(shape)
            }
        })*

        fn schemas() -> Vec<Schema> {
            vec![$(Schema::of::<$shape>()),*]
        }

        impl Profile {
            /// Every operation's shapes that have a measured entry, stale or not, in ascending order.
            pub fn all_shapes(&self) -> Vec<AnyShape> {
                let mut all = Vec::new();
                $(all.extend(self.tuned_shapes().into_iter().map(AnyShape::$variant));)*
                all
            }
        }

        /// `with_shape!(any, shape => work)` does generic work on the shape in an [`AnyShape`].
        macro_rules! with_shape {
            ($d any:expr, $d name:ident => $d work:expr) => {
                match $d any {
                    $($crate::tuning::AnyShape::$variant($d name) => $d work,)*
                }
            };
        }
        pub(crate) use with_shape;
    };
}

// Attention stays first, since format 1 holds its entries alone.
operations! { $
    /// Attention's.
    Attention(Shape),
    /// Matvec's.
    Matvec(MatvecShape),
}

impl AnyShape {
    /// How its operation appears in a profile.
    pub(crate) fn schema(&self) -> Schema {
        fn of<S: Tunable>(_: &S) -> Schema {
            Schema::of::<S>()
        }
        with_shape!(self, shape => of(shape))
    }
}

impl fmt::Display for AnyShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_shape!(self, shape => write!(f, "{} {shape}", self.schema().operation))
    }
}

impl Profile {
    /// Reads a profile of this release's format or an earlier one. Letter case, blank lines, `#`
    /// comments, a byte-order mark, and the quotes and separators that a spreadsheet adds make no
    /// difference. Entries of an operation that this release does not know are kept.
    pub fn parse(bytes: &[u8]) -> Result<Self, ProfileError> {
        Self::read(bytes, &schemas())
    }

    /// This profile without the entries that are stale on such a device.
    #[must_use]
    pub fn without_stale(&self, capabilities: &Capabilities) -> Self {
        let mut fresh = self.clone();
        for (any, size) in self.stale_entries(capabilities) {
            with_shape!(any, shape => fresh.set_entry(&shape, size, Entry::Untuned, None));
        }
        fresh
    }

    /// The shapes that have a stale entry on such a device, in ascending order.
    pub fn stale_shapes(&self, capabilities: &Capabilities) -> Vec<AnyShape> {
        let mut shapes = Vec::from_iter(self.stale_entries(capabilities).map(|(any, _)| any));
        shapes.dedup();
        shapes
    }

    /// Takes over every entry of `newer`, which must be of the same device. The others stay.
    pub fn merge(&mut self, newer: &Self) -> Result<(), ProfileError> {
        newer.check(self.device())?;
        self.take_over(newer);
        Ok(())
    }

    /// [`Profile::merge`], whatever the device.
    pub(crate) fn take_over(&mut self, newer: &Self) {
        self.overlay(newer, &schemas());
    }

    /// Each by its shape and the start of its bucket.
    fn stale_entries(&self, capabilities: &Capabilities) -> impl Iterator<Item = (AnyShape, u32)> {
        let buckets =
            |any: AnyShape| any.schema().bucket_starts.iter().map(move |size| (any, *size));
        let stale = |(any, size): &(AnyShape, u32)| with_shape!(any, shape => self.is_stale(capabilities, shape, *size));
        self.all_shapes().into_iter().flat_map(buckets).filter(stale)
    }
}
