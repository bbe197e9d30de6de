//! Matvec's entries in a profile.

use super::config::MatvecConfig;
use super::knobs::MatvecKnobs;
use super::planner;
use super::shape::MatvecShape;
use crate::ops::tunable::{Entry, Fields, Tunable};
use crate::profile::Profile;
use crate::shader::Shader;
use crate::{Capabilities, Result};

/// A plan has one configuration, so there is no size.
impl Tunable for MatvecShape {
    const OPERATION: &str = "matvec";

    type Config = MatvecConfig;
    type Knobs = MatvecKnobs;

    fn from_fields(fields: &Fields<'_>) -> Result<Self, String> {
        Ok(Self {
            format: fields.format("format")?,
            rows: fields.number("rows")?,
            columns: fields.number("columns")?,
            vectors: fields.number("vectors")?,
        })
    }

    fn whole(knobs: &MatvecKnobs) -> Option<MatvecConfig> {
        knobs.config()
    }

    fn choose(&self, device: &Capabilities, _: u32, knobs: &MatvecKnobs) -> Result<MatvecConfig> {
        Ok(planner::choose(device, &self.desc(), knobs)?.config)
    }

    fn shader(&self, device: &Capabilities, _: u32, config: &MatvecConfig) -> Result<Shader> {
        planner::shader(device, &self.desc(), config)
    }
}

impl Profile {
    /// A product's entry, stale or not.
    pub fn get_matvec(&self, shape: &MatvecShape) -> Entry<MatvecConfig> {
        self.entry(shape, 0)
    }

    /// [`Profile::set`] for a product.
    pub fn set_matvec(&mut self, shape: MatvecShape, entry: Entry<MatvecConfig>) {
        self.set_entry(&shape, 0, entry, None);
    }

    /// [`Profile::set_measured`] for a product.
    pub fn set_measured_matvec(
        &mut self,
        capabilities: &Capabilities,
        shape: MatvecShape,
        entry: Entry<MatvecConfig>,
    ) -> Result<()> {
        self.set_measured_entry(capabilities, &shape, 0, entry)
    }
}
