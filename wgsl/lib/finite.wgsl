// Telling NaNs and infinities by their bits. Fast math may drop any comparison of floats that
// would catch them, and `min`, `max` and `clamp` lose a NaN on every GPU.

const INFINITY_BITS = 0x7f800000u;

fn is_finite(bits: u32) -> bool {
    return (bits & INFINITY_BITS) != INFINITY_BITS;
}

// The bits of the largest magnitude in `values`. A NaN counts as larger than an infinity.
fn peak_bits(values: vec4<f32>) -> u32 {
    let sizes = bitcast<vec4<u32>>(values) & vec4(0x7fffffffu);
    return max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
}
