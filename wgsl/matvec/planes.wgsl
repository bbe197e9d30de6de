// Products in integers, four to an instruction. A run of the vector is rounded to fixed point
// against its own peak, and split into PLANES signed bytes an element. Codes are never converted.

// The peak's fixed-point value. Three planes are limited by the mantissa that does the rounding.
const PEAK = select(32000.0, 4000000.0, PLANES == 3u);
// Signed dot products need codes below 128: the others are moved down by 128 first.
const FLIP = select(0u, 0x80808080u, w_BIAS == 128.0);
const BIAS_LEFT = select(i32(w_BIAS), 0, w_BIAS == 128.0);

struct Input {
    // The most significant plane first.
    planes: array<array<u32, PLANES>, QUADS>,
    sums: array<i32, SEGMENTS>,
    // What one unit of the fixed point is worth.
    unit: f32,
}

fn read_input(first: u32, run: u32) -> Input {
    var quads: array<vec4<f32>, QUADS>;
    var peaks = vec4(1e-30);
    for (var quad = 0u; quad < QUADS; quad++) {
        quads[quad] = input_quad(first, run, quad);
        peaks = max(peaks, abs(quads[quad]));
    }
    var input: Input;
    input.unit = max(max(peaks.x, peaks.y), max(peaks.z, peaks.w)) / PEAK;
    let inverse = 1.0 / input.unit;
    for (var quad = 0u; quad < QUADS; quad++) {
        // Adding 1.5 * 2^23 rounds to an integer, and leaves it in the mantissa.
        let fixed = bitcast<vec4<i32>>(quads[quad] * inverse + 12582912.0) - 0x4b400000;
        input.sums[quad / SEGMENT_QUADS] += fixed.x + fixed.y + fixed.z + fixed.w;
        // With 128 added to each lower byte, the bytes are the signed digits, each plus 128.
        let digits = bitcast<vec4<u32>>(fixed) + 0x808080u;
        let low = (digits.xy & vec2(0xffffu)) | (digits.zw << vec2(16u));
        let high = (digits.xy >> vec2(16u)) | (digits.zw & vec2(0xffff0000u));
        for (var plane = 0u; plane < PLANES; plane++) {
            let pairs = select(low, high, plane == 2u) >> vec2(8u * (plane % 2u));
            let bytes = (pairs.x & 0x00ff00ffu) | ((pairs.y << 8u) & 0xff00ff00u);
            input.planes[quad][PLANES - 1u - plane] = bytes ^ 0x80808080u;
        }
    }
    return input;
}

fn product(row: u32, run: u32, input: Input) -> f32 {
    var total = 0.0;
    for (var segment = 0u; segment < SEGMENTS; segment++) {
        var dots: array<i32, PLANES>;
        if PLANES == 2u {
            dots[1] = -BIAS_LEFT * input.sums[segment];
        }
        for (var i = 0u; i < SEGMENT_QUADS; i++) {
            let quad = segment * SEGMENT_QUADS + i;
            let place = weights_quad(row, run, quad);
            let codes = w_codes(place.block, place.at) ^ FLIP;
            for (var plane = 0u; plane < PLANES; plane++) {
                dots[plane] += dot4I8Packed(codes, input.planes[quad][plane]);
            }
        }
        var sum = f32(256 * dots[0] + dots[1]);
        if PLANES == 3u {
            sum = 256.0 * sum + (f32(dots[PLANES - 1u]) - f32(BIAS_LEFT) * f32(input.sums[segment]));
        }
        let place = weights_quad(row, run, segment * SEGMENT_QUADS);
        let scale = w_scale(place.block, place.at);
        total += scale.factor * sum;
        if w_HAS_OFFSET {
            total += scale.offset * f32(input.sums[segment]);
        }
    }
    return total * input.unit;
}
