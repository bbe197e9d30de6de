// IQ3_S: 256 elements in 110 bytes. See `families/iq3.wgsl`.
//
//   0..2      d, f16
//   2..66     the low byte of each quad's index
//   66..74    its top bit
//   74..106   a sign bit per element
//   106..110  s, a nibble per group
//
//   value = d * (2s + 1) * magnitude, with its sign

{% include "formats/families/iq3.wgsl" %}

const $SCALE_QUADS = 8u;

// The magnitudes are the odd numbers to 15.
fn $expand(packed: u32) -> $Entry {
    return 0x01010101u + 2u * $fields(packed);
}

fn $codes(block: $Block, at: Quad) -> u32 {
    let top = bit_field($u8(block, 66u, at.group), quad_number(at), 1u);
    return $with_signs($entry($index_byte(block, at) | (top << 8u)), $stored_signs(block, 74u, at));
}

fn $scale(block: $Block, at: Quad) -> Scale {
    return $odd_scale(block, $u8(block, 106u, at.group / 2u) >> (4u * (at.group % 2u)), 1.0);
}
