//! Telling Apple's chips apart by name.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

macro_rules! skus {
    ($($variant:ident = $name:literal, $chip:literal, family $family:literal, cores $cores:literal;)*) => {
        /// An Apple chip that ggml's table knows, whatever its number of GPU cores.
        ///
        /// It prints as the table spells it (`m2_ultra`). It parses from that or from the device's
        /// name (`Apple M2 Ultra`), in any letter case.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum AppleSku {
            /// Any other GPU, Apple's or not.
            #[default]
            Generic,
            $(#[doc = concat!("Apple ", $chip, ".")] $variant,)*
        }

        impl AppleSku {
            /// Every SKU, in ggml's order.
            pub const ALL: &[AppleSku] = &[Self::Generic, $(Self::$variant),*];

            /// The name as the table spells it.
            pub const fn name(self) -> &'static str {
                match self { Self::Generic => "generic", $(Self::$variant => $name,)* }
            }

            /// The name that Metal reports, such as `Apple M2 Ultra`.
            pub(super) const fn device_name(self) -> Option<&'static str> {
                match self {
                    Self::Generic => None,
                    $(Self::$variant => Some(concat!("Apple ", $chip)),)*
                }
            }

            /// The chip's Apple GPU family, or 0 for [`Generic`](Self::Generic).
            pub const fn family(self) -> u32 {
                match self { Self::Generic => 0, $(Self::$variant => $family,)* }
            }

            /// The GPU cores of the chip's fullest version. [`Generic`](Self::Generic) has a
            /// middling Mac's 16.
            pub const fn cores(self) -> u32 {
                match self { Self::Generic => 16, $(Self::$variant => $cores,)* }
            }
        }
    };
}

skus! {
    M1 = "m1", "M1", family 7, cores 8;
    M1Pro = "m1_pro", "M1 Pro", family 7, cores 16;
    M1Max = "m1_max", "M1 Max", family 7, cores 32;
    M1Ultra = "m1_ultra", "M1 Ultra", family 7, cores 64;
    M2 = "m2", "M2", family 8, cores 10;
    M2Pro = "m2_pro", "M2 Pro", family 8, cores 19;
    M2Max = "m2_max", "M2 Max", family 8, cores 38;
    M2Ultra = "m2_ultra", "M2 Ultra", family 8, cores 76;
    M3 = "m3", "M3", family 9, cores 10;
    M3Pro = "m3_pro", "M3 Pro", family 9, cores 18;
    M3Max = "m3_max", "M3 Max", family 9, cores 40;
    M3Ultra = "m3_ultra", "M3 Ultra", family 9, cores 80;
    M4 = "m4", "M4", family 9, cores 10;
    M4Pro = "m4_pro", "M4 Pro", family 9, cores 20;
    M4Max = "m4_max", "M4 Max", family 9, cores 40;
    M5 = "m5", "M5", family 10, cores 10;
    M5Pro = "m5_pro", "M5 Pro", family 10, cores 20;
    M5Max = "m5_max", "M5 Max", family 10, cores 40;
    // Its cores are a guess: two of the M5 Max.
    M5Ultra = "m5_ultra", "M5 Ultra", family 10, cores 80;
    A18Pro = "a18_pro", "A18 Pro", family 9, cores 6;
}

impl fmt::Display for AppleSku {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for AppleSku {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let lower = name.to_ascii_lowercase();
        let words: Vec<_> = lower.split_whitespace().collect();
        let key = words.strip_prefix(&["apple"]).unwrap_or(&words).join("_");
        Self::ALL.iter().copied().find(|sku| sku.name() == key).ok_or_else(|| Error::UnknownName {
            what: "Apple SKU",
            name: name.to_owned(),
            choices: Self::ALL.iter().map(|sku| sku.name()).collect::<Vec<_>>().join(", "),
        })
    }
}

/// What the table asks about a GPU. The default is one that is not Apple's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AppleGpu {
    /// The chip.
    pub sku: AppleSku,
    /// The `N` of the highest `MTLGPUFamilyApple<N>` that it supports, or 0 if unknown.
    pub family: u32,
}

impl AppleGpu {
    /// Identifies a GPU from its adapter's name. Any name but a known chip's is generic.
    ///
    /// | Driver | Name |
    /// |---|---|
    /// | Metal, MoltenVK | `Apple M1 Max` |
    /// | Asahi Linux | `Apple M1 Max (G13C C0)` |
    /// | Metal on iOS | `Apple A18 Pro GPU` |
    pub fn from_adapter_name(name: &str) -> Self {
        let name = name.split_once(" (").map_or(name, |(chip, _revision)| chip);
        let name = name.strip_suffix(" GPU").unwrap_or(name);
        let sku = AppleSku::ALL.iter().copied().find(|sku| sku.device_name() == Some(name));
        sku.unwrap_or_default().into()
    }

    /// Whether the SKU or the family is known.
    pub fn is_apple(self) -> bool {
        self != Self::default()
    }
}

impl From<AppleSku> for AppleGpu {
    fn from(sku: AppleSku) -> Self {
        Self { sku, family: sku.family() }
    }
}
