// Rounding f32 to 16 bits, to nearest even. WGSL leaves the direction of its own conversions open,
// and lets them flush subnormals. Each result is in the low half of its word.

// `nans` is false where no value can be a NaN, which saves the test.
fn narrow_f16(values: vec4<f32>, nans: bool) -> vec4<u32> {
    let bits = bitcast<vec4<u32>>(values);
    let unsigned = bits & vec4(0x7fffffffu);
    // 65536 comes out as infinity, and f16's least binade is that of 2^-14.
    let magnitude = min(unsigned, vec4(0x47800000u));
    let binade = max(magnitude & vec4(0x7f800000u), vec4(0x38800000u));
    // Adding 2^13 times the binade rounds to f16's step, and leaves the steps in the mantissa.
    let sum = bitcast<vec4<f32>>(magnitude) + bitcast<vec4<f32>>(binade + (13u << 23u));
    let steps = bitcast<vec4<u32>>(sum) & vec4(0xffffu);
    var halves = steps + (binade >> vec4(13u)) - (0x38800000u >> 13u);
    if nans {
        halves = select(halves, vec4(0x7e00u), unsigned > vec4(0x7f800000u));
    }
    return halves | ((bits >> vec4(16u)) & vec4(0x8000u));
}

fn narrow_bf16(values: vec4<f32>) -> vec4<u32> {
    let bits = bitcast<vec4<u32>>(values);
    let top = bits >> vec4(16u);
    let rounded = (bits + 0x7fffu + (top & vec4(1u))) >> vec4(16u);
    return select(rounded, top | vec4(0x40u), (bits & vec4(0x7fffffffu)) > vec4(0x7f800000u));
}
