// What every plain float format gains from its `levels`.

const $HAS_OFFSET = false;
const $SCALE_QUADS = 8u;

fn $scale(block: $Block, at: Quad) -> Scale {
    return Scale(1.0, 0.0);
}

fn $values(block: $Block, at: Quad) -> vec4<f32> {
    return $levels(block, at);
}
