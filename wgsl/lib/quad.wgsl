// Where in a block a quad of four elements lies, and its scale.

// Four neighbouring elements of a block, from element `32 * group + 16 * half + 4 * index`.
// The parts stay apart so that those which a kernel holds constant fold away.
struct Quad {
    group: u32,
    half: u32,
    index: u32,
}

struct Scale {
    factor: f32,
    offset: f32,
}

// The quad's number within its group.
fn quad_number(at: Quad) -> u32 {
    return 4u * at.half + at.index;
}

// The number, within its group, of the vector of eight elements that the quad is half of.
fn vector_number(at: Quad) -> u32 {
    return 2u * at.half + at.index / 2u;
}
