//! Assembling a shader: a generated header of constants and bindings, then files from `wgsl/`.

use super::{Capabilities, Tier, scalar};

/// The text of a file under `wgsl/`.
macro_rules! wgsl {
    ($($path:expr),+) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/wgsl/", $($path),+, ".wgsl"))
    };
}
pub(crate) use wgsl;

/// What a binding of group 0 holds. Bindings are numbered in the order of their declaration.
#[derive(Clone, Copy, Debug)]
pub(super) enum Slot {
    /// A uniform struct of this many bytes.
    Uniform(u64),
    /// One digit of a recorded scalar.
    Digit,
    /// A storage array whose elements have this many bytes.
    Storage { element: u64, writable: bool },
}

/// A Rust value that has a WGSL spelling.
pub(crate) trait Literal {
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

/// A shader under assembly. Its entry point is `main`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shader {
    pub(super) label: &'static str,
    pub(super) slots: Vec<Slot>,
    header: String,
    files: Vec<String>,
}

impl Shader {
    /// An empty shader that may use the features of `tier`.
    pub fn new(label: &'static str, capabilities: &Capabilities, tier: Tier) -> Self {
        let mut shader = Self { label, ..Self::default() };
        if tier == Tier::Matrices {
            shader.line("enable f16;\nenable wgpu_cooperative_matrix;");
            // naga takes a branch on the subgroup's number for a non-uniform one.
            shader.line("diagnostic(off, derivative_uniformity);");
        }
        // Browsers require this directive, and naga refuses it.
        if tier >= Tier::Subgroups && capabilities.backend == wgpu::Backend::BrowserWebGpu {
            shader.line("enable subgroups;\ndiagnostic(off, subgroup_uniformity);");
        }
        shader.constant("KEEPS_F16_SUBNORMALS", capabilities.keeps_f16_subnormals);
        shader
    }

    /// Declares `const name = value`.
    pub fn constant(&mut self, name: &str, value: impl Literal) -> &mut Self {
        self.line(&format!("const {name} = {};", value.spell()))
    }

    /// Declares `alias name = ty`.
    pub fn alias(&mut self, name: &str, ty: &str) -> &mut Self {
        self.line(&format!("alias {name} = {ty};"))
    }

    /// Binds a uniform of the WGSL type `ty`, which `T` mirrors. wgpu refuses a `ty` larger than `T`.
    pub fn uniform<T>(&mut self, name: &str, ty: &str) -> &mut Self {
        self.binding(Slot::Uniform(size_of::<T>() as u64), "uniform", name, ty)
    }

    /// Binds a read-only array of `element`, a WGSL type of `bytes` bytes.
    pub fn input(&mut self, name: &str, element: &str, bytes: u32) -> &mut Self {
        let slot = Slot::Storage { element: bytes.into(), writable: false };
        self.binding(slot, "storage, read", name, &format!("array<{element}>"))
    }

    /// Binds a writable array of `element`, a WGSL type of `bytes` bytes.
    pub fn output(&mut self, name: &str, element: &str, bytes: u32) -> &mut Self {
        let slot = Slot::Storage { element: bytes.into(), writable: true };
        self.binding(slot, "storage, read_write", name, &format!("array<{element}>"))
    }

    /// [`Self::input`] for an array of words that may be absent. The constant `flag` tells which.
    pub fn optional_input(
        &mut self,
        flag: &str,
        present: bool,
        name: &str,
        element: &str,
    ) -> &mut Self {
        self.constant(flag, present);
        if present { self.input(name, element, 4) } else { self.stand_in(name, element) }
    }

    /// [`Self::optional_input`] for an output.
    pub fn optional_output(
        &mut self,
        flag: &str,
        present: bool,
        name: &str,
        element: &str,
    ) -> &mut Self {
        self.constant(flag, present);
        if present { self.output(name, element, 4) } else { self.stand_in(name, element) }
    }

    /// Lets code that never runs name an absent binding.
    fn stand_in(&mut self, name: &str, element: &str) -> &mut Self {
        self.line(&format!("var<private> {name}: array<{element}, 1>;"))
    }

    /// Declares `fn name() -> u32`, which gives a number that is passed when recording.
    /// WebGPU allows 8 dynamic offsets, so a shader has at most two.
    pub fn scalar(&mut self, name: &str) -> &mut Self {
        for digit in ["low", "middle", "high"] {
            self.binding(Slot::Digit, "uniform", &format!("{name}_{digit}"), "u32");
        }
        self.constant(&format!("{name}_BASE"), scalar::BASE)
            .instantiate(name, wgsl!("common/scalar"))
    }

    /// Appends a file, unless the shader already has it.
    pub fn include(&mut self, file: &str) -> &mut Self {
        if !self.files.iter().any(|included| included == file) {
            self.files.push(file.to_owned());
        }
        self
    }

    /// Appends a file with `prefix` in place of every `$`.
    pub fn instantiate(&mut self, prefix: &str, file: &str) -> &mut Self {
        self.include(&file.replace('$', prefix))
    }

    /// The whole WGSL text.
    pub fn source(&self) -> String {
        format!("{}\n{}", self.header, self.files.join("\n"))
    }

    fn binding(&mut self, slot: Slot, space: &str, name: &str, ty: &str) -> &mut Self {
        let index = self.slots.len();
        self.slots.push(slot);
        self.line(&format!("@group(0) @binding({index}) var<{space}> {name}: {ty};"))
    }

    fn line(&mut self, text: &str) -> &mut Self {
        self.header.extend([text, "\n"]);
        self
    }
}
