// F16 and BF16.
//
// Given  BF16, UNIT_LEN

{% include "lib/unit.wgsl" %}
{% include "lib/narrow.wgsl" %}

fn encode(x: Unit) {
    let halves = select(narrow_f16(x[0], true), narrow_bf16(x[0]), BF16);
    for (var i = 0u; i < UNIT_LEN; i++) {
        put_u16(2u * i, halves[i]);
    }
}
