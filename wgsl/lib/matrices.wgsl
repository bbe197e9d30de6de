// Cooperative matrices of side SIDE, and getting f16 values into them through `memory.staged`, an
// array of Staged. Positions and pitches in it count quads.
//
// Given  SIDE
// Needs  memory

alias Left = coop_mat{{ SIDE ~ "x" ~ SIDE }}<f16, A>;
alias Right = coop_mat{{ SIDE ~ "x" ~ SIDE }}<f16, B>;
alias Product = coop_mat{{ SIDE ~ "x" ~ SIDE }}<f32, C>;
const SIDE_QUADS = SIDE / 4u;

{% if SIDE > 8 %}
// Staging as vectors makes stores wide.
alias Staged = vec4<f16>;
const PER_QUAD = 1u;

fn stage(position: u32, quad: vec4<f16>) {
    memory.staged[position] = quad;
}

fn staged_quad(position: u32) -> vec4<f16> {
    return memory.staged[position];
}
{% else %}
// Metal, whose matrices are the small ones, loads them only from scalars.
alias Staged = f16;
const PER_QUAD = 4u;

fn stage(position: u32, quad: vec4<f16>) {
    for (var i = 0u; i < 4u; i++) {
        memory.staged[4u * position + i] = quad[i];
    }
}

fn staged_quad(position: u32) -> vec4<f16> {
    let first = 4u * position;
    return vec4(memory.staged[first], memory.staged[first + 1u], memory.staged[first + 2u], memory.staged[first + 3u]);
}
{% endif %}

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

const LARGEST_F16 = 65504.0;
// What `code_halves` divides by.
const CODE_UNIT = 512.0;

// The four bytes of `codes`, less `bias`, over CODE_UNIT, in the order 0, 2, 1, 3. All is exact, fused or not.
// A byte read as an f16 is the subnormal `byte * 2^-24`, so one bit operation converts two.
fn code_halves(codes: u32, bias: f32) -> vec4<f16> {
    let even = bitcast<vec2<f16>>(codes & 0x00ff00ffu);
    let odd = bitcast<vec2<f16>>((codes >> 8u) & 0x00ff00ffu);
    return fma(vec4(even, odd), vec4(f16(0x1p24f / CODE_UNIT)), vec4(f16(-bias / CODE_UNIT)));
}
