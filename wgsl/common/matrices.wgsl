// Getting f16 values into cooperative matrices, through `memory.staged`, an array of Staged.
// Positions and pitches in it count quads.
//
// Needs  Staged, PER_QUAD and stage(position, quad), from `stage_quads.wgsl` or `stage_halves.wgsl`

// A matrix whose rows are `pitch` apart.
fn load_left(position: u32, pitch: u32) -> Left {
    return coopLoadT<Left>(&memory.staged[PER_QUAD * position], PER_QUAD * pitch);
}

fn load_right(position: u32, pitch: u32) -> Right {
    return coopLoadT<Right>(&memory.staged[PER_QUAD * position], PER_QUAD * pitch);
}

// A matrix whose columns are `pitch` apart.
fn load_right_columns(position: u32, pitch: u32) -> Right {
    return coopLoad<Right>(&memory.staged[PER_QUAD * position], PER_QUAD * pitch);
}

// What `code_halves` divides by.
const CODE_UNIT = 512.0;

// The four bytes of `codes`, less `bias`, over CODE_UNIT, in the order 0, 2, 1, 3. All is exact.
// A byte read as an f16 is the subnormal `byte * 2^-24`, so one bit operation converts two.
fn code_halves(codes: u32, bias: f32) -> vec4<f16> {
    let even = bitcast<vec2<f16>>(codes & 0x00ff00ffu);
    let odd = bitcast<vec2<f16>>((codes >> 8u) & 0x00ff00ffu);
    return fma(vec4(even, odd), vec4(f16(0x1p24f / CODE_UNIT)), vec4(f16(-bias / CODE_UNIT)));
}
