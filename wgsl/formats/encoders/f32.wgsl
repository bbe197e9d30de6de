// F32: a copy.
//
// Given  UNIT_LEN

{% include "lib/unit.wgsl" %}

fn encode(x: Unit) {
    for (var i = 0u; i < UNIT_LEN; i++) {
        put_word(4u * i, bitcast<u32>(x[0][i]));
    }
}
