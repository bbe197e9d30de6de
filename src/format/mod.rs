//! ggml's tensor formats: their ids, block geometry and codebooks.

use std::fmt;

pub(crate) mod codebook;

macro_rules! formats {
    ($($(#[$doc:meta])* $name:ident = $id:literal, $len:literal in $bytes:literal;)*) => {
        /// A ggml storage format. A row is a whole number of blocks, stored back to back.
        ///
        /// It prints as ggml spells it (`Q4_K`), and parses in any letter case.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        #[allow(non_camel_case_types, reason = "these are ggml's names")]
        pub enum Format {
            $($(#[$doc])* $name = $id,)*
        }

        impl Format {
            /// Every format.
            pub const ALL: &[Format] = &[$(Self::$name),*];

            /// The name as ggml spells it.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name),)* }
            }

            /// Elements in a block: 1 for the plain floats.
            pub const fn block_len(self) -> u32 {
                match self { $(Self::$name => $len,)* }
            }

            /// Bytes in a block.
            pub const fn block_bytes(self) -> u32 {
                match self { $(Self::$name => $bytes,)* }
            }
        }
    };
}

formats! {
    /// IEEE single precision.
    F32 = 0, 1 in 4;
    /// IEEE half precision.
    F16 = 1, 1 in 2;
    /// The top 16 bits of an f32.
    BF16 = 30, 1 in 2;
    /// An 8-bit float with 4 exponent bits and no infinities.
    F8_E4M3 = 43, 1 in 1;
    /// A sign bit times a scale.
    Q1_0 = 41, 128 in 18;
    /// 2-bit codes times a scale.
    Q2_0 = 42, 64 in 18;
    /// 4-bit codes times a scale.
    Q4_0 = 2, 32 in 18;
    /// 4-bit codes times a scale, plus an offset.
    Q4_1 = 3, 32 in 20;
    /// 5-bit codes times a scale.
    Q5_0 = 6, 32 in 22;
    /// 5-bit codes times a scale, plus an offset.
    Q5_1 = 7, 32 in 24;
    /// 8-bit codes times a scale.
    Q8_0 = 8, 32 in 34;
    /// Q8_0 with the block's sum stored too.
    Q8_1 = 9, 32 in 36;
    /// 2-bit codes, with a 4-bit scale and offset for every 16.
    Q2_K = 10, 256 in 84;
    /// 3-bit codes, with a 6-bit scale for every 16.
    Q3_K = 11, 256 in 110;
    /// 4-bit codes, with a 6-bit scale and offset for every 32.
    Q4_K = 12, 256 in 144;
    /// 5-bit codes, with a 6-bit scale and offset for every 32.
    Q5_K = 13, 256 in 176;
    /// 6-bit codes, with an 8-bit scale for every 16.
    Q6_K = 14, 256 in 210;
    /// 8-bit codes times an f32 scale.
    Q8_K = 15, 256 in 292;
    /// Ternary codes, five to a byte.
    TQ1_0 = 34, 256 in 54;
    /// Ternary codes, four to a byte.
    TQ2_0 = 35, 256 in 66;
    /// A ternary lattice, 1.56 bits an element.
    IQ1_S = 19, 256 in 50;
    /// A ternary lattice, 1.75 bits an element.
    IQ1_M = 29, 256 in 56;
    /// A lattice of 256 vectors of 8, 2.06 bits an element.
    IQ2_XXS = 16, 256 in 66;
    /// A lattice of 512 vectors of 8, 2.31 bits an element.
    IQ2_XS = 17, 256 in 74;
    /// A lattice of 1,024 vectors of 8, 2.56 bits an element.
    IQ2_S = 22, 256 in 82;
    /// A lattice of 256 vectors of 4, 3.06 bits an element.
    IQ3_XXS = 18, 256 in 98;
    /// A lattice of 512 vectors of 4, 3.44 bits an element.
    IQ3_S = 21, 256 in 110;
    /// 4-bit indices into 16 uneven levels, times a scale.
    IQ4_NL = 20, 32 in 18;
    /// IQ4_NL's levels, with a 6-bit scale for every 32.
    IQ4_XS = 23, 256 in 136;
    /// 4-bit floats times a power of two.
    MXFP4 = 39, 32 in 17;
    /// 4-bit floats, with an 8-bit float scale for every 16.
    NVFP4 = 40, 64 in 36;
}

impl Format {
    /// The formats that a KV cache can be in.
    pub const CACHE: &[Format] = &[
        Self::F32,
        Self::F16,
        Self::BF16,
        Self::Q4_0,
        Self::Q4_1,
        Self::Q5_0,
        Self::Q5_1,
        Self::Q8_0,
        Self::IQ4_NL,
    ];

    /// ggml's type id, as GGUF files store it.
    pub const fn id(self) -> u32 {
        self as u32
    }

    /// The format with this ggml type id.
    pub fn from_id(id: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|format| format.id() == id)
    }

    /// Whether elements are stored as codes in blocks, and not as plain floats.
    pub const fn is_quantized(self) -> bool {
        self.block_len() > 1
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
