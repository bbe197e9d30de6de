// IQ4_NL: the codes are chosen under a first scale, which is then refitted to them with weights
// of x * x. LEVELS holds the codebook as signed bytes, ascending.
//
// Given  LEVELS, LEVEL_COUNT

{% include "formats/encoders/blocks.wgsl" %}

fn level(code: u32) -> f32 {
    return f32(i32(LEVELS[code / 4u] << (24u - 8u * (code % 4u))) >> 24u);
}

fn encode_finite(x: Unit) {
    let peak = bitcast<f32>(peak_of(x));
    let r = select(reciprocal(peak / -127.0), 0.0, abs(peak) < 1e-15);
    var codes: Codes;
    var numerator = 0.0;
    var denominator = 0.0;
    for (var i = 0u; i < 8u; i++) {
        let t = x[i] * r;
        var nearest = vec4(0.0);
        var chosen = vec4(level(0u));
        for (var code = 1u; code < LEVEL_COUNT; code++) {
            let passed = step(vec4(0.5 * (level(code - 1u) + level(code))), t);
            nearest += passed;
            chosen += passed * (level(code) - level(code - 1u));
        }
        codes[i] = codes_below(nearest);
        let weighted = x[i] * x[i] * chosen;
        for (var j = 0u; j < 4u; j++) {
            numerator += weighted[j] * x[i][j];
            denominator += weighted[j] * chosen[j];
        }
    }
    put_f16(0u, select(0u, bitcast<u32>(numerator / denominator), r != 0.0 && denominator > 0.0));
    put_codes(2u, codes);
}
