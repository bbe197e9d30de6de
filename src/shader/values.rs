//! What Rust gives a template.

use std::collections::BTreeMap;

use minijinja::Value;

/// A Rust value that can be a WGSL constant.
pub(crate) trait Literal: Into<Value> {
    fn spell(&self) -> String;
}

impl Literal for u32 {
    fn spell(&self) -> String {
        format!("{self}u")
    }
}

impl Literal for bool {
    fn spell(&self) -> String {
        self.to_string()
    }
}

impl Literal for [u32; 4] {
    fn spell(&self) -> String {
        format!("vec4({})", self.map(|word| word.spell()).join(", "))
    }
}

/// Values by name. Those in capitals are WGSL constants too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Values {
    named: BTreeMap<&'static str, Value>,
    /// The WGSL that declares the constants.
    pub declarations: String,
}

impl Values {
    /// A value that only the template sees.
    pub fn set(&mut self, name: &'static str, value: impl Into<Value>) -> &mut Self {
        self.named.insert(name, value.into());
        self
    }

    /// A value that WGSL sees too, as the constant `{prefix}{name}`.
    pub fn constant(&mut self, prefix: &str, name: &'static str, value: impl Literal) {
        self.declarations += &format!("const {prefix}{name} = {};\n", value.spell());
        self.set(name, value);
    }
}

impl From<Values> for Value {
    fn from(values: Values) -> Self {
        Self::from_pairs(values.named)
    }
}
