// A unit is what one thread encodes: a block, or up to four elements of a plain format. Its bytes may
// go to any even address. A word that it only half fills belongs to a neighbour too, so that half
// is replaced atomically.
//
// Given  UNIT_BYTES, UNIT_LEN
// Needs  the binding destination

const UNIT_QUADS = (UNIT_LEN + 3u) / 4u;
alias Unit = array<vec4<f32>, UNIT_QUADS>;
const HALVES = UNIT_BYTES / 2u;

// The unit, 16 bits at a time.
var<private> encoded: array<u32, HALVES>;

fn put_u16(offset: u32, value: u32) {
    encoded[offset / 2u] = value;
}

fn put_word(offset: u32, value: u32) {
    put_u16(offset, value & 0xffffu);
    put_u16(offset + 2u, value >> 16u);
}

fn store(address: u32) {
    let mid_word = address % 4u != 0u;
    if mid_word {
        store_half(address, encoded[0]);
    }
    for (var i = 0u; i + 1u < HALVES; i += 2u) {
        let on_word = encoded[i] | (encoded[i + 1u] << 16u);
        let off_word = encoded[i + 1u] | (encoded[min(i + 2u, HALVES - 1u)] << 16u);
        if !mid_word || i + 2u < HALVES {
            let word = (address + 2u) / 4u + i / 2u;
            atomicStore(&destination[word], select(on_word, off_word, mid_word));
        }
    }
    if (address + UNIT_BYTES) % 4u != 0u {
        store_half(address + UNIT_BYTES - 2u, encoded[HALVES - 1u]);
    }
}

fn store_half(address: u32, value: u32) {
    let shift = 8u * (address % 4u);
    atomicAnd(&destination[address / 4u], ~(0xffffu << shift));
    atomicOr(&destination[address / 4u], value << shift);
}
