// A vector in integers. A run is rounded to 23 bits against its own peak, and split into three limbs
// of signed bytes. Two limbs would leave only five bits to the neighbours of an outlier.

// The peak in fixed point: near the most that the mantissa which does the rounding can hold.
const PEAK = 4000000.0;

// A quad's limbs, the least significant first.
alias Limbs = vec3<u32>;

fn convert(quad: vec4<f32>, peak: f32) -> Limbs {
    // Adding 1.5 * 2^23 rounds to an integer, and leaves it in the mantissa. With 128 added to each,
    // its bytes are the signed digits plus 128.
    let digits = bitcast<vec4<u32>>(quad * (PEAK / peak) + 12582912.0) - (0x4b400000u - 0x808080u);
    let low = (digits.xy & vec2(0xffffu)) | (digits.zw << vec2(16u));
    let high = (digits.xy >> vec2(16u)) | (digits.zw & vec2(0xffff0000u));
    let even = vec3(low.x, low.x >> 8u, high.x) & vec3(0x00ff00ffu);
    let odd = vec3(low.y << 8u, low.y, high.y << 8u) & vec3(0xff00ff00u);
    return (even | odd) ^ vec3(0x80808080u);
}

fn dots(codes: u32, limbs: Limbs) -> vec3<i32> {
    return vec3(dot4I8Packed(codes, limbs.x), dot4I8Packed(codes, limbs.y), dot4I8Packed(codes, limbs.z));
}

fn quad_sum(quad: Limbs) -> i32 {
    return dot(dots(0x01010101u, quad), vec3(1, 256, 65536));
}
