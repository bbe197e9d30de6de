// A codebook of 16 signed levels, given as the bytes of LEVELS. It is copied to workgroup memory,
// where every entry has a bank of its own.

const $BIAS = 128.0;

var<workgroup> $table: array<u32, 16>;

fn $prepare(thread: u32, threads: u32) {
    for (var i = thread; i < 16u; i += threads) {
        $table[i] = (($LEVELS[i / 4u] >> (8u * (i % 4u))) & 0xffu) ^ 0x80u;
    }
}

// The codes for the indices in the four bytes of `indices`.
fn $lookup(indices: u32) -> u32 {
    let i = unpack4xU8(indices) & vec4(15u);
    return $table[i.x] | ($table[i.y] << 8u) | ($table[i.z] << 16u) | ($table[i.w] << 24u);
}
