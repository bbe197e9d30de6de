// Shows that cooperative matrices multiply and keep f16 subnormals, and that the compiler
// leaves the conversion of codes to f16 exact.
//
//   left[row][k]     = (7 row + 3 k) % 16
//   right[k][column] = ((5 column + k) % 256 - 128) * 2^-24
//
// Given  THREADS in the one workgroup, the WIDTH of a subgroup, and the SIDE of a matrix
//        len, the lengths of the arrays in workgroup memory
// From   src/gpu/probe.rs

@group(0) @binding(0) var<storage, read_write> result: array<u32>;

// Product, Staged, PER_QUAD, SIDE_QUADS, stage, load_left, load_right_columns, code_halves.
{% include "lib/matrices.wgsl" %}

// Laid out as the kernels' memory is: `alignment` puts the rest on a multiple of 16 bytes.
struct Memory {
    alignment: vec4<u32>,
    staged: array<Staged, PER_QUAD * {{ len.staged }}>,
    product: array<f32, {{ len.product }}>,
}

var<workgroup> memory: Memory;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) id: vec3<u32>) {
    if thread < SIDE * SIDE_QUADS {
        let line = thread / SIDE_QUADS;
        let k = 4u * (thread % SIDE_QUADS) + vec4(0u, 1u, 2u, 3u);
        // CODE_UNIT * 2^-24. The workgroup's number is zero, which the compiler cannot know.
        let least = bitcast<vec2<f16>>(0x200u + id.x).x;
        stage(thread, vec4<f16>((7u * line + 3u * k) % 16u));
        stage(SIDE * SIDE_QUADS + thread, (code_halves(pack4xU8(5u * line + k), 128.0) * least).xzyw);
    }
    workgroupBarrier();
    // The last subgroup does the work, as kernels count on every one.
    if thread / WIDTH == THREADS / WIDTH - 1u {
        var sum: Product;
        sum = coopMultiplyAdd(load_left(0u, SIDE_QUADS), load_right_columns(SIDE * SIDE_QUADS, SIDE_QUADS), sum);
        coopStoreT(sum, &memory.product[0], SIDE);
    }
    workgroupBarrier();
    for (var i = thread; i < SIDE * SIDE; i += THREADS) {
        result[i] = bitcast<u32>(memory.product[i]);
    }
}
