// F16 and BF16.

fn encode(x: Unit) {
    let halves = select(narrow_f16(x[0], true), narrow_bf16(x[0]), BF16);
    for (var i = 0u; i < UNIT_LEN; i++) {
        put_u16(2u * i, halves[i]);
    }
}
