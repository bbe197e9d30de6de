// A quad as the floats that are quickest to come by, for kernels that multiply in f32.
//
// Converting an integer runs at a quarter of a GPU's rate or less. So each code is read as an f16: the
// subnormal `code * 2^-24`, or, where subnormals are lost, `1024 + code`. Apple's GPUs take an f16
// operand as it is, so there the widening costs nothing either.
//
// Given  KEEPS_F16_SUBNORMALS

{% include "lib/decoder.wgsl" %}

// A level is `raw * RAW_UNIT - RAW_BIAS`, once the second and fourth floats are divided by RAW_ODD.
{% if operand.HAS_CODES %}
const $RAW_UNIT = select(1.0, 0x1p24f, KEEPS_F16_SUBNORMALS);
const $RAW_BIAS = $BIAS + select(1024.0, 0.0, KEEPS_F16_SUBNORMALS);
// An f16 is its bits times 2^-24 up to 2048, so codes of up to 8 can stay in their high byte.
const $RAW_ODD = select(1.0, 256.0, KEEPS_F16_SUBNORMALS && $BIAS + $LARGEST_LEVEL <= 8.0);

fn $raw(block: $Block, at: Quad) -> vec4<f32> {
    const EXPONENT = select(0x64006400u, 0u, KEEPS_F16_SUBNORMALS);
    let codes = $codes(block, at);
    let even = unpack2x16float((codes & 0x00ff00ffu) | EXPONENT);
    let odd = unpack2x16float(((codes & 0xff00ff00u) >> select(8u, 0u, $RAW_ODD != 1.0)) | EXPONENT);
    return vec4(even, odd).xzyw;
}
{% else %}
const $RAW_UNIT = 1.0;
const $RAW_BIAS = 0.0;
const $RAW_ODD = 1.0;

fn $raw(block: $Block, at: Quad) -> vec4<f32> {
    return $levels(block, at);
}
{% endif %}

// Whether `raw_scale` has an offset.
const $RAW_OFFSET = $HAS_OFFSET || $RAW_BIAS != 0.0;

// What turns raw floats into elements.
fn $raw_scale(block: $Block, at: Quad) -> Scale {
    let scale = $scale(block, at);
    let bias = -$RAW_BIAS * scale.factor;
    let offset = select(bias, bias + scale.offset, $HAS_OFFSET);
    return Scale(scale.factor * $RAW_UNIT, select(offset, scale.offset, $RAW_BIAS == 0.0));
}

// A quad's elements, to within a rounding of f32.
fn $scaled(block: $Block, at: Quad) -> vec4<f32> {
    let scale = $raw_scale(block, at);
    let raw = $raw(block, at);
    let factors = vec2(scale.factor, scale.factor / $RAW_ODD).xyxy;
    return select(raw * factors, fma(raw, factors, vec4(scale.offset)), $RAW_OFFSET);
}
