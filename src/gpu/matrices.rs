//! Whether the cooperative matrices that an adapter advertises suit the kernels. Nothing runs here.

use wgpu::CooperativeScalarType::{F16, F32};

/// The side of the matrices to use with subgroups of `width` lanes. If none suit, the log says why.
pub(super) fn side(
    info: &wgpu::AdapterInfo,
    shapes: &[wgpu::CooperativeMatrixProperties],
    width: u32,
) -> Option<u32> {
    let listed = |side: &u32| {
        shapes.iter().any(|s| {
            [s.m_size, s.n_size, s.k_size] == [*side; 3] && (s.ab_type, s.cr_type) == (F16, F32)
        })
    };
    // Kernels deal out tiles by subgroup, so they must know how many there are. Metal's range is
    // the same for every GPU, and means nothing.
    let widest = info.subgroup_max_size;
    let reason = if info.backend != wgpu::Backend::Metal && widest != width {
        format!("its subgroups have {width} to {widest} lanes, and wgpu cannot ask for one width")
    } else if let Some(side) = [16, 8].into_iter().find(listed) {
        return Some(side);
    } else {
        "none is a square of f16 with f32 sums".to_owned()
    };
    log::info!("the device's matrices are left unused: {reason}");
    None
}
