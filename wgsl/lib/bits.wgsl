// Taking words apart, and widening f16.
//
// Given  KEEPS_F16_SUBNORMALS

// The `count` bits of `word` from bit `low`. `extractBits` would clamp both.
fn bit_field(word: u32, low: u32, count: u32) -> u32 {
    return (word >> low) & ((1u << count) - 1u);
}

// Byte number `index` of `word`. Of all spellings, this one becomes a single instruction on NVIDIA.
fn byte_of(word: u32, index: u32) -> u32 {
    return extractBits(word, 8u * (index % 4u), 8u);
}

fn bytes_of(word: u32) -> vec4<u32> {
    return vec4(byte_of(word, 0u), byte_of(word, 1u), byte_of(word, 2u), byte_of(word, 3u));
}

// The low (0) or high (1) nibble of each byte.
fn nibbles(word: u32, which: u32) -> u32 {
    return (word >> (4u * which)) & 0x0f0f0f0fu;
}

// The low four bits of `bits`, as bit `position` (at most 7) of four bytes.
fn spread_bits(bits: u32, position: u32) -> u32 {
    return ((bits & 15u) * (0x00204081u << position)) & (0x01010101u << position);
}

// The low four bit pairs of `bits`, a byte each.
fn spread_pairs(bits: u32) -> u32 {
    return ((((bits & 255u) * 0x1001u) & 0x000f000fu) * 0x41u) & 0x03030303u;
}

// The two f16 values in `bits`. Subnormal scales occur in real weights, so where the device's own
// conversion flushes them, they are converted as integers.
fn widen_f16(bits: u32) -> vec2<f32> {
    let native = unpack2x16float(bits);
    if KEEPS_F16_SUBNORMALS {
        return native;
    }
    let halves = vec2(bits & 0xffffu, bits >> 16u);
    let tiny = vec2<f32>(halves & vec2(0x3ffu)) * 0x1p-24f;
    let subnormal = select(tiny, -tiny, halves >= vec2(0x8000u));
    return select(native, subnormal, (halves & vec2(0x7c00u)) == vec2(0u));
}

// The word that starts `shift` bytes into `low`, which `high` follows.
fn straddle(low: u32, high: u32, shift: u32, alignment: u32) -> u32 {
    if alignment >= 2u {
        return select(low, (low >> 16u) | (high << 16u), shift != 0u);
    }
    return (low >> (8u * shift)) | ((high << 1u) << (31u - 8u * shift));
}
