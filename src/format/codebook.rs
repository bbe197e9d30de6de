//! ggml's codebooks (see NOTICE), in the packed form that both the CPU and the shaders read.

/// A set of short vectors whose elements take a few levels.
pub(crate) struct Lattice {
    /// One entry a vector: a field of `width` bits for each element, the first in the lowest bits.
    pub packed: &'static [u16],
    /// The bits in a field: 2 where a vector has eight elements, and 3 where it has four.
    pub width: u32,
    /// The element that each value of a field stands for.
    pub levels: &'static [i8],
}

impl Lattice {
    /// Every vector, expanded to its `N` elements.
    pub fn vectors<const N: usize>(&self) -> Vec<[f32; N]> {
        let element = |entry: u16, j: usize| {
            let field = (entry >> (self.width as usize * j)) & ((1 << self.width) - 1);
            f32::from(self.levels[usize::from(field)])
        };
        self.packed.iter().map(|&entry| std::array::from_fn(|j| element(entry, j))).collect()
    }
}

/// Shared by IQ1_S and IQ1_M.
pub(crate) static IQ1: Lattice = Lattice {
    packed: &parse::<2048>(include_bytes!("codebooks/iq1.txt")),
    width: 2,
    levels: &[-1, 0, 1],
};

const IQ2_LEVELS: &[i8] = &[8, 25, 43];

pub(crate) static IQ2_XXS: Lattice = Lattice {
    packed: &parse::<256>(include_bytes!("codebooks/iq2_xxs.txt")),
    width: 2,
    levels: IQ2_LEVELS,
};

pub(crate) static IQ2_XS: Lattice = Lattice {
    packed: &parse::<512>(include_bytes!("codebooks/iq2_xs.txt")),
    width: 2,
    levels: IQ2_LEVELS,
};

pub(crate) static IQ2_S: Lattice = Lattice {
    packed: &parse::<1024>(include_bytes!("codebooks/iq2_s.txt")),
    width: 2,
    levels: IQ2_LEVELS,
};

pub(crate) static IQ3_XXS: Lattice = Lattice {
    packed: &parse::<256>(include_bytes!("codebooks/iq3_xxs.txt")),
    width: 3,
    levels: &[4, 12, 20, 28, 36, 44, 52, 62],
};

pub(crate) static IQ3_S: Lattice = Lattice {
    packed: &parse::<512>(include_bytes!("codebooks/iq3_s.txt")),
    width: 3,
    levels: &[1, 3, 5, 7, 9, 11, 13, 15],
};

/// The levels of IQ4_NL and IQ4_XS, ascending.
pub(crate) const IQ4_VALUES: [i8; 16] = parse_levels(include_bytes!("codebooks/iq4_values.txt"));

/// The levels of MXFP4 and NVFP4: the E2M1 values, doubled to make them integers.
pub(crate) const FP4_VALUES: [i8; 16] = parse_levels(include_bytes!("codebooks/fp4_values.txt"));

/// Reads exactly `N` decimal integers at compile time. A negative one wraps.
const fn parse<const N: usize>(mut text: &[u8]) -> [u16; N] {
    let mut numbers = [0; N];
    let mut i = 0;
    while i < N {
        text = text.trim_ascii_start();
        let negative = text[0] == b'-';
        text = text.split_at(negative as usize).1;
        let mut number = 0u16;
        while let [digit @ b'0'..=b'9', rest @ ..] = text {
            number = 10 * number + (*digit - b'0') as u16;
            text = rest;
        }
        numbers[i] = if negative { number.wrapping_neg() } else { number };
        i += 1;
    }
    assert!(text.trim_ascii().is_empty(), "the codebook has more entries than its type");
    numbers
}

const fn parse_levels(text: &[u8]) -> [i8; 16] {
    let numbers = parse::<16>(text);
    let mut levels = [0; 16];
    let mut i = 0;
    while i < 16 {
        levels[i] = numbers[i] as i8;
        i += 1;
    }
    levels
}
