// The product that both scores and values are made of.

// `sum + matrix * vector`, in the fewest operations.
fn add_product(sum: vec4<f32>, matrix: mat4x4<f32>, vector: vec4<f32>) -> vec4<f32> {
    let half = fma(matrix[1], vector.yyyy, fma(matrix[0], vector.xxxx, sum));
    return fma(matrix[3], vector.wwww, fma(matrix[2], vector.zzzz, half));
}
