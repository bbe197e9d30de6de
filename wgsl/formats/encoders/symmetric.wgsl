// Q4_0 and Q5_0: the peak gets code 0, and zero gets the middle code.
//
// Given  LEVEL_COUNT

{% include "formats/encoders/blocks.wgsl" %}

fn encode_finite(x: Unit) {
    let zero = f32(LEVEL_COUNT / 2u);
    let peak = peak_of(x);
    let d = bitcast<u32>(abs(bitcast<f32>(peak)) * (1.0 / zero)) | (~peak & 0x80000000u);
    let r = reciprocal(bitcast<f32>(d));
    var codes: Codes;
    for (var i = 0u; i < 8u; i++) {
        codes[i] = codes_below(x[i] * r + (zero + 0.5));
    }
    put_f16(0u, d);
    put_codes(2u, codes);
}
