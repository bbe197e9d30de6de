//! A shader: a root file, and the values that it is rendered with.

use minijinja::Value;

use super::memory::WorkgroupMemory;
use super::operand::Operand;
use super::params::{DIGIT_BASE, RECORDED_BYTES, Wgsl};
use super::templates::{FILES, render};
use super::values::{Literal, Values};
use crate::{Capabilities, Tier};

/// A shader whose entry point is `main`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shader {
    /// The root file's path under `wgsl/`, and its text.
    pub root: (&'static str, &'static str),
    /// Whether naga adds its checks to indices and divisions.
    pub clamped: bool,
    /// Whether it has both matrices and atomics in a buffer, which naga's SPIR-V does not declare.
    pub needs_device_scope: bool,
    /// The bytes of its parameters, a multiple of 16.
    pub params_bytes: u32,
    /// The bytes of its immediates: the recorded numbers, and then the parameters if there is room.
    pub immediate_bytes: u32,
    /// The workgroup memory that it was planned with.
    pub workgroup_bytes: u32,
    immediate_limit: u32,
    values: Values,
}

impl Shader {
    /// The shader whose root is at `path` under `wgsl/`. It may use the features of `tier`.
    pub fn new(path: &str, capabilities: &Capabilities, tier: Tier) -> Self {
        let root = FILES.iter().find(|(name, _)| *name == path);
        let mut shader = Self {
            root: *root.expect("kernels name files that are in wgsl/"),
            clamped: true,
            needs_device_scope: false,
            params_bytes: 0,
            immediate_bytes: 0,
            workgroup_bytes: 0,
            immediate_limit: capabilities.immediate_bytes,
            values: Values::default(),
        };
        let in_browser = capabilities.backend == wgpu::Backend::BrowserWebGpu;
        shader
            .value("USES_MATRICES", tier == Tier::Matrices)
            .value("USES_BROWSER_SUBGROUPS", tier >= Tier::Subgroups && in_browser)
            .constant("KEEPS_F16_SUBNORMALS", capabilities.keeps_f16_subnormals);
        shader
    }

    /// Drops naga's checks of indices and divisors, on Vulkan and on Metal.
    ///
    /// They stop NVIDIA's compiler from folding addresses and widening loads of workgroup memory, and
    /// add a quarter to Apple's instructions. In return, the kernel's own arithmetic must keep every
    /// index in range, whatever its buffers hold, and no divisor may be zero: Metal guards nothing.
    /// Give each such kernel a test in `src/kernels/tests/strays`.
    pub fn unclamped(&mut self, capabilities: &Capabilities) -> &mut Self {
        self.clamped =
            !matches!(capabilities.backend, wgpu::Backend::Vulkan | wgpu::Backend::Metal);
        self
    }

    /// Gives `name` to the template, and to WGSL as a constant.
    pub fn constant(&mut self, name: &'static str, value: impl Literal) -> &mut Self {
        self.values.constant("", name, value);
        self
    }

    /// Gives `name` to the template alone.
    pub fn value(&mut self, name: &'static str, value: impl Into<Value>) -> &mut Self {
        self.values.set(name, value);
        self
    }

    /// Gives the template `operand` as `name`.
    pub fn operand(&mut self, name: &'static str, operand: Operand) -> &mut Self {
        self.values.declarations += &operand.values.declarations;
        self.value(name, operand.values)
    }

    /// Gives the template a list of `operands`.
    pub fn operands(&mut self, operands: Vec<Operand>) -> &mut Self {
        self.values.declarations.extend(operands.iter().map(|one| &*one.values.declarations));
        self.value("operands", Value::from_iter(operands.into_iter().map(|one| one.values)))
    }

    /// Gives the template the length of each array in `memory`, as `len.NAME`.
    pub fn workgroup_memory(&mut self, memory: WorkgroupMemory) -> &mut Self {
        self.workgroup_bytes = memory.bytes();
        self.value("len", Value::from_pairs(memory.lengths))
    }

    /// Has `lib/params.wgsl` declare `params` as a `P`, and a function for each `recorded` number.
    /// WebGPU allows 8 dynamic offsets, so there are at most two.
    pub fn params<P: Wgsl>(&mut self, recorded: &[&str]) -> &mut Self {
        self.params_bytes = (size_of::<P>() as u32).next_multiple_of(16);
        let immediate = RECORDED_BYTES + self.params_bytes <= self.immediate_limit;
        if immediate {
            self.immediate_bytes = RECORDED_BYTES + self.params_bytes;
        } else if !recorded.is_empty() && RECORDED_BYTES <= self.immediate_limit {
            self.immediate_bytes = RECORDED_BYTES;
        }
        let leading = if immediate { "    recorded: vec4<u32>,\n" } else { "" };
        let mut params = Values::default();
        params
            .set("structs", P::TYPE.declare("Params", leading))
            .set("immediate", immediate)
            .set("has_immediates", self.immediate_bytes > 0)
            .set("recorded", Value::from_iter(recorded.iter().copied()))
            .set("base", DIGIT_BASE);
        self.value("params", params)
    }

    /// The whole WGSL text.
    pub fn source(&self) -> String {
        let ((path, text), mut values) = (self.root, self.values.clone());
        values.set("constants", &self.values.declarations);
        render(path, text, values.into()).unwrap_or_else(|error| panic!("{path}: {error:#}"))
    }
}
