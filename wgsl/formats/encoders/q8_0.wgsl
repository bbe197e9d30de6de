// Q8_0: the peak becomes plus or minus 127.

{% include "formats/encoders/blocks.wgsl" %}

fn encode_finite(x: Unit) {
    let d = bitcast<f32>(peak_of(x) & 0x7fffffffu) / 127.0;
    let r = reciprocal(d);
    put_f16(0u, bitcast<u32>(d));
    for (var i = 0u; i < 8u; i++) {
        // Ties go away from zero, which `round` does not do.
        let t = x[i] * r;
        let whole = trunc(t);
        let nearest = select(whole, whole + sign(t), abs(t - whole) >= vec4(0.5));
        put_word(2u + 4u * i, pack4xI8(vec4<i32>(nearest)));
    }
}
