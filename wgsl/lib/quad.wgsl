// Where in a block a quad of four elements lies, and its scale.

// Four neighbouring elements of a block, from element `32 * group + 16 * half + 4 * index`.
// The parts stay apart so that those which a kernel holds constant fold away.
struct Quad {
    group: u32,
    // The three bits of `group`, lowest first. Not every compiler can tell which of them are constant.
    group_bits: vec3<u32>,
    half: u32,
    index: u32,
}

fn quad_at(group: u32, half: u32, index: u32) -> Quad {
    return Quad(group, (vec3(group) >> vec3(0u, 1u, 2u)) & vec3(1u), half, index);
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

// The number of the pair of groups that the quad is in.
fn pair_number(at: Quad) -> u32 {
    return 2u * at.group_bits.z + at.group_bits.y;
}
