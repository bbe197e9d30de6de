//! The text of any operation's knobs, and the knobs of a configuration that is all whole numbers.

use std::fmt;

use crate::{Error, Result};

/// The `name=value` pairs of `text`, which commas or spaces separate.
pub(super) fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = text.split([',', ' ', '\t']).filter(|pair| !pair.is_empty());
    pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")))
}

/// The place of `name` among `names`, in any letter case.
pub(super) fn position(names: &[&str], name: &str) -> Result<usize> {
    let found = names.iter().position(|known| known.eq_ignore_ascii_case(name));
    found.ok_or_else(|| Error::UnknownName {
        what: "knob",
        name: name.to_owned(),
        choices: names.join(", "),
    })
}

/// The `value` of the knob `what`.
pub(super) fn number(what: &'static str, value: &str) -> Result<u32> {
    let rule = "must be a whole number";
    value.parse().map_err(|_| Error::Invalid { what, value: format!("{value:?}"), rule })
}

/// Writes the knobs that are set, as [`pairs`] reads them.
pub(super) fn write<'a>(
    f: &mut fmt::Formatter<'_>,
    knobs: impl IntoIterator<Item = (&'a str, Option<impl fmt::Display>)>,
) -> fmt::Result {
    let set = knobs.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", value?)));
    f.pad(&Vec::from_iter(set).join(" "))
}

/// Defines `$knobs`, which has an optional value for each field of `$config`, and the text of both.
macro_rules! knobs {
    ($(#[$doc:meta])* $knobs:ident of $config:ident { $($field:ident),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $knobs {
            $(
                #[doc = concat!("[`", stringify!($config), "::", stringify!($field), "`].")]
                pub $field: Option<u32>,
            )*
        }

        impl $knobs {
            /// The configuration, if every knob is set.
            pub fn config(&self) -> Option<$config> {
                Some($config { $($field: self.$field?),* })
            }

            /// `config` with the knobs that are set.
            pub(crate) fn over(&self, config: $config) -> $config {
                $config { $($field: self.$field.unwrap_or(config.$field)),* }
            }
        }

        impl From<$config> for $knobs {
            fn from(config: $config) -> Self {
                Self { $($field: Some(config.$field)),* }
            }
        }

        impl std::str::FromStr for $knobs {
            type Err = $crate::Error;

            /// Reads `name=value` pairs, separated by commas or spaces.
            fn from_str(text: &str) -> $crate::Result<Self> {
                use $crate::ops::knobs::{number, pairs, position};
                let (mut knobs, names) = (Self::default(), [$(stringify!($field)),*]);
                for (name, value) in pairs(text) {
                    let index = position(&names, name)?;
                    *[$(&mut knobs.$field),*][index] = Some(number(names[index], value)?);
                }
                Ok(knobs)
            }
        }

        impl std::fmt::Display for $knobs {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                $crate::ops::knobs::write(f, [$((stringify!($field), self.$field)),*])
            }
        }

        impl std::fmt::Display for $config {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                $knobs::from(*self).fmt(f)
            }
        }
    };
}
pub(super) use knobs;
