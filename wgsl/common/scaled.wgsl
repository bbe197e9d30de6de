// A quantized format's values, from its `levels` and `scale`.

// Bit-equal to ggml: the product is exact, or rounded once where there is no offset.
fn $values(block: $Block, at: Quad) -> vec4<f32> {
    let scale = $scale(block, at);
    let product = scale.factor * $levels(block, at);
    return select(product, product + scale.offset, $HAS_OFFSET);
}
