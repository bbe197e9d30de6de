//! Assembling a shader: a generated header of constants and bindings, then files from `wgsl/`.

use std::collections::BTreeMap;

use super::{Capabilities, Tier, scalar};

/// The text of a file under `wgsl/`.
macro_rules! wgsl {
    ($($path:expr),+) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/wgsl/", $($path),+, ".wgsl"))
    };
}
pub(crate) use wgsl;

/// Immediates start with room for this many bytes of scalars.
pub(super) const SCALAR_BYTES: u32 = 16;

/// What a shader declared. Those that are bindings are numbered in group 0, as `Shader::slots` lists them.
#[derive(Clone, Copy, Debug)]
pub(super) enum Slot {
    /// A uniform struct of this many bytes.
    Uniform(u64),
    /// A struct that follows the scalars among the immediates, and is no binding.
    Immediate,
    /// One digit of a recorded scalar.
    Digit,
    /// A storage array whose elements have this many bytes.
    Storage { element: u64, writable: bool },
}

/// A Rust value that has a WGSL spelling.
pub(crate) trait Literal {
    fn spell(&self) -> String;

    /// The value, if templates can count with it.
    fn count(&self) -> Option<u32> {
        None
    }
}

impl Literal for u32 {
    fn spell(&self) -> String {
        format!("{self}u")
    }

    fn count(&self) -> Option<u32> {
        Some(*self)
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
    /// Bytes of immediates in use.
    pub(super) immediate_bytes: u32,
    /// Whether naga adds its checks to indices and divisions.
    pub(super) clamped: bool,
    /// Whether it must reach the driver by way of `spirv::with_device_scope`.
    pub needs_device_scope: bool,
    immediate_limit: u32,
    /// Each with its WGSL declaration, if it is a binding.
    slots: Vec<(Slot, Option<String>)>,
    /// The name and type of the struct among the immediates.
    immediate: Option<(String, String)>,
    scalars: u32,
    counts: BTreeMap<String, u32>,
    header: String,
    files: Vec<String>,
}

impl Shader {
    /// An empty shader that may use the features of `tier`.
    pub fn new(label: &'static str, capabilities: &Capabilities, tier: Tier) -> Self {
        let mut shader = Self {
            label,
            clamped: true,
            immediate_limit: capabilities.immediate_bytes,
            ..Self::default()
        };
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

    /// Drops naga's checks where the driver itself keeps accesses within each buffer, as Vulkan must.
    ///
    /// The checks stop NVIDIA's compiler from folding addresses and widening loads of workgroup
    /// memory. In return, no data may take an index into any other array out of range, and no
    /// divisor may be zero.
    pub fn unclamped(&mut self, capabilities: &Capabilities) -> &mut Self {
        self.clamped =
            capabilities.backend != wgpu::Backend::Vulkan || cfg!(target_vendor = "apple");
        self
    }

    /// Declares `const name = value`.
    pub fn constant(&mut self, name: &str, value: impl Literal) -> &mut Self {
        self.counts.extend(value.count().map(|count| (name.to_owned(), count)));
        self.line(&format!("const {name} = {};", value.spell()))
    }

    /// Declares `alias name = ty`.
    pub fn alias(&mut self, name: &str, ty: &str) -> &mut Self {
        self.line(&format!("alias {name} = {ty};"))
    }

    /// Passes the one struct, of the WGSL type `ty`, which `T` mirrors. wgpu refuses a `ty` larger than `T`.
    ///
    /// It travels as immediates if there is room, so shaders must only name its fields: `name.field`.
    pub fn uniform<T>(&mut self, name: &str, ty: &str) -> &mut Self {
        let end = SCALAR_BYTES + (size_of::<T>() as u32).next_multiple_of(16);
        if end > self.immediate_limit {
            return self.binding(Slot::Uniform(size_of::<T>() as u64), "uniform", name, ty);
        }
        self.slots.push((Slot::Immediate, None));
        (self.immediate, self.immediate_bytes) = (Some((name.to_owned(), ty.to_owned())), end);
        self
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
        // Tint takes whatever is read from a private variable to differ between threads.
        if present { self.input(name, element, 4) } else { self.stand_in("const", name, element) }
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
        if present {
            self.output(name, element, 4)
        } else {
            self.stand_in("var<private>", name, element)
        }
    }

    /// Lets code that never runs name an absent binding.
    fn stand_in(&mut self, kind: &str, name: &str, element: &str) -> &mut Self {
        self.line(&format!("{kind} {name} = array<{element}, 1>();"))
    }

    /// Declares `fn name() -> u32`, which gives a number that is passed when recording.
    /// WebGPU allows 8 dynamic offsets, so a shader has at most two.
    pub fn scalar(&mut self, name: &str) -> &mut Self {
        if self.immediate_limit >= SCALAR_BYTES {
            self.immediate_bytes = self.immediate_bytes.max(SCALAR_BYTES);
            self.scalars += 1;
            return self
                .constant(&format!("{name}_INDEX"), self.scalars - 1)
                .instantiate(name, wgsl!("common/scalar_immediate"));
        }
        for digit in ["low", "middle", "high"] {
            self.binding(Slot::Digit, "uniform", &format!("{name}_{digit}"), "u32");
        }
        self.constant(&format!("{name}_BASE"), scalar::BASE)
            .instantiate(name, wgsl!("common/scalar_digits"))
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

    /// [`Self::instantiate`] for a file with loops that must be unrolled:
    ///
    /// ```text
    /// {% filter unroll("i", ROWS * 2) %}
    ///     sums[i] += x;
    /// {% endfilter %}
    /// ```
    ///
    /// Counts can use the constants declared so far. Drivers leave long loops rolled, and then keep
    /// the arrays that they index in memory instead of registers, which is three times slower.
    pub fn template(&mut self, prefix: &str, file: &str) -> &mut Self {
        let mut environment = minijinja::Environment::empty();
        environment.add_filter("unroll", |body: &str, index: &str, count: u32| -> String {
            (0..count).map(|value| format!("{{ const {index} = {value}u;{body}}}")).collect()
        });
        let text = environment.render_str(&file.replace('$', prefix), self.counts.clone());
        self.include(&text.expect("the templates in wgsl/ count with declared constants"))
    }

    /// The label, without the crate's name.
    pub fn name(&self) -> &'static str {
        self.label.trim_start_matches("wgquant ")
    }

    /// The whole WGSL text.
    pub fn source(&self) -> String {
        let mut files = self.files.join("\n");
        let mut header = self.header.clone();
        let bindings = self.slots().filter_map(|(_, declaration)| declaration.as_ref());
        for (index, declaration) in bindings.enumerate() {
            header += &format!("@group(0) @binding({index}) {declaration};\n");
        }
        if self.immediate_bytes > 0 {
            let mut member = String::new();
            if let Some((name, ty)) = &self.immediate {
                member = format!("{name}: {ty}");
                files = files.replace(&format!("{name}."), &format!("immediates.{name}."));
            }
            header += &format!("struct Immediates {{ scalars: vec4<u32>, {member} }}\n");
            header += "var<immediate> immediates: Immediates;\n";
        }
        format!("{header}\n{files}")
    }

    /// The slots in order of declaration, except that digits come last. With digits ahead of a
    /// struct, Mesa 22's software driver can crash as it inlines uniforms, by reading buffer -1.
    pub(super) fn slots(&self) -> impl Iterator<Item = &(Slot, Option<String>)> {
        let is_digit = |(slot, _): &&(Slot, _)| matches!(slot, Slot::Digit);
        let others = self.slots.iter().filter(move |slot| !is_digit(slot));
        others.chain(self.slots.iter().filter(is_digit))
    }

    fn binding(&mut self, slot: Slot, space: &str, name: &str, ty: &str) -> &mut Self {
        self.slots.push((slot, Some(format!("var<{space}> {name}: {ty}"))));
        self
    }

    fn line(&mut self, text: &str) -> &mut Self {
        self.header.extend([text, "\n"]);
        self
    }
}
