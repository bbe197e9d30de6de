//! Checking a descriptor, and finding where each operand's rows lie.

use super::{AttentionDesc, Strides, Visibility};
use crate::error::{ensure, ensure_multiple, ensure_range};
use crate::{Format, Result};

/// The largest head size.
const MAX_HEAD_SIZE: u64 = 576;
/// The most keys, slots, queries, heads or sequences: what a recording can carry.
pub(crate) const MAX_COUNT: u32 = (1 << 27) - 1;
/// The most bytes in an operand: far above any GPU's memory, and far below an overflow.
const MAX_BYTES: u64 = 1 << 48;

/// Where an operand's rows lie.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub name: &'static str,
    pub row_bytes: u64,
    /// Rows, heads and sequences.
    pub counts: [u32; 3],
    /// In the same order. A dimension of one has a stride of 0.
    pub strides: [u64; 3],
}

/// The operands of a valid descriptor. A V that is a view has K's strides.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub q: Operand,
    pub k: Operand,
    pub v: Operand,
    pub mask: Option<Operand>,
    pub out: Operand,
    pub lse: Operand,
}

impl Operand {
    /// The bytes of the largest unit (a row, head or sequence) between which buffers of up to
    /// `limit` bytes can be cut. Sixteen must fit, so that the cuts can be aligned.
    pub fn largest_unit(&self, limit: u64) -> u64 {
        let fitting = self.strides.into_iter().filter(|stride| *stride <= limit / 16);
        fitting.fold(self.row_bytes, u64::max)
    }

    fn new(
        name: &'static str,
        format: Format,
        len: u32,
        counts: [u32; 3],
        strides: Option<Strides>,
    ) -> Result<Self> {
        let row_bytes = format.bytes_for(len.into())?;
        let given = strides.unwrap_or(Strides::head_major(row_bytes, counts[0], counts[1]));
        let given = [given.row, given.head, given.sequence];
        let strides = [0, 1, 2].map(|axis| if counts[axis] > 1 { given[axis] } else { 0 });
        for stride in strides {
            let (step, rule) = match format {
                Format::F32 => (4, "a stride of f32 rows is a multiple of 4"),
                _ => (2, "a stride is even"),
            };
            ensure(stride % step == 0, name, format_args!("strided by {stride} bytes"), rule)?;
        }
        let operand = Self { name, row_bytes, counts, strides };
        let size = format!("{counts:?} rows with strides of {strides:?} bytes");
        ensure(operand.bytes() <= MAX_BYTES, name, size, "an operand spans 2^48 bytes at most")?;
        Ok(operand)
    }

    /// The first byte of a row, given as row, head and sequence.
    pub fn offset(&self, index: [u32; 3]) -> u64 {
        let steps =
            index.iter().zip(self.strides).map(|(i, stride)| stride.saturating_mul((*i).into()));
        steps.fold(0, u64::saturating_add)
    }

    /// The bytes up to the end of the last row.
    pub fn bytes(&self) -> u64 {
        self.offset(self.counts.map(|count| count - 1)).saturating_add(self.row_bytes)
    }

    /// The largest power of two, up to 16, that divides every row's start and length.
    pub fn alignment(&self) -> u32 {
        1 << self
            .strides
            .iter()
            .fold(self.row_bytes | 16, |all, stride| all | stride)
            .trailing_zeros()
    }
}

impl AttentionDesc {
    /// Checks every rule above, as planning does.
    pub fn validate(&self) -> Result<()> {
        Layout::new(self).map(drop)
    }
}

impl Layout {
    pub fn new(desc: &AttentionDesc) -> Result<Self> {
        check_shape(desc)?;
        check_features(desc)?;
        let cache = match desc.paging {
            Some(paging) => [paging.pages * paging.page_len, desc.kv_heads, 1],
            None => [desc.keys, desc.kv_heads, desc.sequences],
        };
        let rows = [desc.queries, desc.heads, desc.sequences];
        let result = |name, len: u32| {
            let strides = Strides::token_major(4 * u64::from(len), desc.queries, desc.heads);
            Operand::new(name, Format::F32, len, rows, Some(strides))
        };
        let k = Operand::new("K", desc.k_format, desc.dk, cache, desc.k_strides)?;
        let mask = desc.mask.map(|mask| {
            Operand::new(
                "the mask",
                Format::F16,
                desc.keys,
                [desc.queries, mask.heads, mask.sequences],
                mask.strides,
            )
        });
        Ok(Self {
            q: Operand::new("Q", Format::F32, desc.dk, rows, desc.q_strides)?,
            v: match desc.v_format {
                Some(format) => Operand::new("V", format, desc.dv, cache, desc.v_strides)?,
                None => Operand { row_bytes: desc.k_format.bytes_for(desc.dv.into())?, ..k },
            },
            k,
            mask: mask.transpose()?,
            out: result("the output", desc.dv)?,
            lse: result("the log-sum-exp", 1)?,
        })
    }
}

fn check_shape(desc: &AttentionDesc) -> Result<()> {
    let counts = [
        ("heads", desc.heads),
        ("kv_heads", desc.kv_heads),
        ("queries", desc.queries),
        ("sequences", desc.sequences),
        ("keys", desc.keys),
    ];
    for (what, count) in counts {
        ensure_range(what, count, 1..=MAX_COUNT.into())?;
    }
    ensure_multiple("heads", desc.heads, desc.kv_heads)?;
    for (what, size, format) in
        [("dk", desc.dk, desc.k_format), ("dv", desc.dv, desc.value_format())]
    {
        format.ensure_cache("attention")?;
        ensure_range(what, size, 8..=MAX_HEAD_SIZE)?;
        ensure_multiple(what, size, 8u32)?;
        format.ensure_whole_blocks(what, size)?;
    }
    if desc.v_format.is_none() {
        ensure(desc.dv <= desc.dk, "dv", desc.dv, "a view of K is no longer than dk")?;
        ensure(desc.v_strides.is_none(), "v_strides", "set", "a view of K has K's strides")?;
    }
    Ok(())
}

fn check_features(desc: &AttentionDesc) -> Result<()> {
    ensure(desc.dot_scale().is_finite(), "scale", desc.dot_scale(), "must be finite")?;
    for (what, value) in [("softcap", desc.softcap), ("max_bias", desc.max_bias)] {
        ensure(
            value == 0.0 || (value.is_normal() && value > 0.0),
            what,
            value,
            "must be 0, or positive and finite",
        )?;
    }
    ensure(
        desc.max_bias == 0.0 || desc.mask.is_some(),
        "max_bias",
        desc.max_bias,
        "ALiBi needs a mask to multiply",
    )?;
    if let Visibility::Window(window) = desc.visibility {
        ensure_range("the window", window, 1..=u32::MAX.into())?;
    }
    if let Some(mask) = desc.mask {
        ensure_multiple("heads, which the mask's must divide,", desc.heads, mask.heads)?;
        ensure_multiple(
            "sequences, which the mask's must divide,",
            desc.sequences,
            mask.sequences,
        )?;
    }
    if let Some(paging) = desc.paging {
        ensure_range("page_len", paging.page_len, 8..=MAX_COUNT.into())?;
        ensure_multiple("page_len", paging.page_len, 8u32)?;
        ensure_range("pages", paging.pages, 1..=(MAX_COUNT / paging.page_len).into())?;
    }
    Ok(())
}
