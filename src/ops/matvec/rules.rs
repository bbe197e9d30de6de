//! Choosing between the two kernels, and passing a configuration on to its own.

use super::{MatvecConfig, MatvecDesc, floats, geometry, integers};
use crate::error::{ensure_range, ensure_within};
use crate::ops::product::{Product, Tile};
use crate::shader::Shader;
use crate::{Capabilities, Result};

/// The configuration for `desc`, which has been checked, of the kernel that `integer_dots` names or else the better one.
pub(crate) fn default_config(
    capabilities: &Capabilities,
    desc: &MatvecDesc,
    integer_dots: Option<u32>,
) -> MatvecConfig {
    let asked = integer_dots.map(|dots| dots == 1 && desc.format.is_quantized());
    match asked.unwrap_or_else(|| integers::suits(capabilities, desc)) {
        true => integers::default_config(capabilities, desc),
        false => floats::default_config(capabilities, desc),
    }
}

impl MatvecConfig {
    /// Requires it to be consistent, and to fit the device. `desc` has been checked.
    pub(crate) fn check(&self, capabilities: &Capabilities, desc: &MatvecDesc) -> Result<()> {
        ensure_range("integer_dots", self.integer_dots, 0..=1)?;
        geometry::check(capabilities, desc, self)?;
        let memory = match self.integer_dots {
            0 => floats::check(desc, self)?,
            _ => integers::check(capabilities, desc, self)?,
        };
        let limit = capabilities.limits.max_compute_workgroup_storage_size;
        ensure_within("workgroup memory, in bytes,", memory.bytes(), limit)
    }

    /// Its shader, once it has been checked.
    pub(crate) fn shader(
        &self,
        capabilities: &Capabilities,
        product: impl Into<Product>,
    ) -> Shader {
        match self.integer_dots {
            0 => floats::shader(capabilities, &product.into(), self),
            _ => integers::shader(capabilities, &product.into(), self),
        }
    }

    pub(in crate::ops) fn tile(&self, desc: &MatvecDesc) -> Tile {
        geometry::Geometry::new(desc, *self).tile()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Format, Hardware, Tier, Vendor};

    #[test]
    fn every_shape_gets_a_configuration_that_passes_its_check() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut capabilities = Capabilities::portable(wgpu::Backend::Vulkan);
            let memory = rng.u32(1..=3) << 14;
            capabilities.tier = Tier::ALL[rng.usize(0..3)];
            capabilities.limits.max_compute_workgroup_storage_size = memory;
            capabilities.limits.max_compute_invocations_per_workgroup = 128 << rng.u32(0..4);
            capabilities.limits.max_compute_workgroup_size_x = 1024;
            let vendor = [Vendor::Apple, Vendor::Nvidia, Vendor::Amd][rng.usize(0..3)];
            capabilities.hardware = Hardware::typical(vendor, rng.u32(1..200));
            let format = Format::ALL[rng.usize(0..Format::ALL.len())];
            let desc = MatvecDesc {
                format,
                rows: rng.u32(..) >> rng.u32(0..32),
                columns: (format.block_len() * rng.u32(1..100)) << rng.u32(0..8),
                vectors: rng.u32(1..=8),
                accumulate: false,
            };
            let config = default_config(&capabilities, &desc, Some(rng.u32(0..2)));
            assert_eq!(config.check(&capabilities, &desc), Ok(()), "{desc:?}: {config:?}");
        }
    }
}
