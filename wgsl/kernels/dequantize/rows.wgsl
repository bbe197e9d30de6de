// Which source row an output row comes from, and how its values are stored.
//
// Given  BF16, GATHER, OUTPUT_BYTES
// Needs  the binding indices

{% include "lib/params.wgsl" %}
{% include "lib/narrow.wgsl" %}
{% include "lib/runs.wgsl" %}

struct Origin {
    // The source row, and the unit's position in it.
    row: w_Block,
    unit: u32,
    // Whether the source row is in this piece.
    found: bool,
    // Whether this dispatch writes the unit. The first piece writes the zeros of a bad index.
    written: bool,
}

fn origin_of(unit: u32) -> Origin {
    {% if GATHER %}
    let row = unit / params.row_units;
    let index = indices[params.indices_skip / 4u + row];
    let found = index - params.source_first < params.source_rows;
    let address = params.source_skip + select(0u, index - params.source_first, found) * params.row_bytes;
    let stray = index >= params.tensor_rows && params.source_first == 0u;
    return Origin(w_block_at(address, 0u), unit - row * params.row_units, found, found || stray);
    {% else %}
    // The rows lie back to back on both sides, so they count as one.
    return Origin(w_block_at(params.source_skip, 0u), unit, true, true);
    {% endif %}
}

// The bits of four values in the output's format, a word each.
fn output_bits(values: vec4<f32>) -> vec4<u32> {
    if OUTPUT_BYTES == 4u {
        return bitcast<vec4<u32>>(values);
    }
    return select(narrow_f16(values, true), narrow_bf16(values), BF16);
}
