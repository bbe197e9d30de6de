// Decodes one operand in any format. Include it with `operand` set to that operand's values.
//
// WGSL has no namespaces, so each operand gets its own copy of every file that has names with a
// dollar sign, with its prefix in place of that sign. A kernel calls `prepare(thread, threads)` and
// passes a barrier, and can then use `levels`, `scale` and `values`, whatever the format.

{% include "formats/" ~ operand.format ~ ".wgsl" %}

{% if not operand.ENTRIES %}
fn $prepare(thread: u32, threads: u32) {}
{% endif %}

{% if operand.QUANTIZED %}
{% if operand.HAS_CODES %}
fn $levels(block: $Block, at: Quad) -> vec4<f32> {
    return vec4<f32>(bytes_of($codes(block, at))) - $BIAS;
}
{% endif %}
{% if operand.format != "mxfp4" %}

// Bit-equal to ggml: the product is exact, or rounded once where there is no offset.
fn $values(block: $Block, at: Quad) -> vec4<f32> {
    let scale = $scale(block, at);
    let product = scale.factor * $levels(block, at);
    return select(product, product + scale.offset, $HAS_OFFSET);
}
{% endif %}
{% else %}
const $HAS_OFFSET = false;
const $SCALE_QUADS = 8u;

fn $scale(block: $Block, at: Quad) -> Scale {
    return Scale(1.0, 0.0);
}

fn $values(block: $Block, at: Quad) -> vec4<f32> {
    return $levels(block, at);
}
{% endif %}
