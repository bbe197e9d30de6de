//! ggml's table of FA-vec configurations for Apple GPUs, and its lookup rules.
//!
//! The rows are ggml's (see NOTICE), and were measured on ggml's Metal kernel.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use super::{AppleGpu, AppleSku};
use crate::Format;

/// The sizes of a K head and a V head that the table covers.
pub const HEAD_PAIRS: [(u32, u32); 10] = [
    (32, 32),
    (64, 64),
    (96, 96),
    (128, 128),
    (192, 192),
    (192, 128),
    (256, 256),
    (320, 256),
    (512, 512),
    (576, 512),
];

/// The least key count of each KV bucket.
pub const KV_BUCKET_STARTS: [u32; 4] = [0, 1024, 4096, 16384];

/// The KV bucket of a key count: an index into [`KV_BUCKET_STARTS`].
pub fn kv_bucket(keys: u32) -> u32 {
    KV_BUCKET_STARTS.partition_point(|&start| start <= keys) as u32 - 1
}

/// The query bucket of a query count: 0 to 3 for one to four queries, and 4 for more.
pub fn query_bucket(queries: u32) -> u32 {
    queries.clamp(1, 5) - 1
}

/// The domain of a query count: 0 for decoding one query, and 1 for a batch.
pub fn query_domain(queries: u32) -> u32 {
    u32::from(queries > 1)
}

/// The values of NE that ggml allows for a head pair, ascending: those whose 32 / NE lanes, at four
/// elements each, tile both heads. Empty unless both sizes are multiples of 32.
pub fn legal_ne(dk: u32, dv: u32) -> Vec<u32> {
    let tiles = |ne: &u32| dk.is_multiple_of(128 / ne) && dv.is_multiple_of(128 / ne);
    [1, 2, 4].into_iter().filter(tiles).collect()
}

/// The rule of the lookup that gave an answer. They are tried in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    /// Fewer than 1,024 keys, which always get the baseline.
    ShortCache,
    /// The SKU's row for this KV bucket and query bucket.
    SkuExact,
    /// The SKU's default for this domain.
    SkuDefault,
    /// The row for these buckets of the SKU that represents the GPU's family.
    FamilyExact,
    /// The default for this domain of the SKU that represents the GPU's family.
    FamilyDefault,
    /// No row applies.
    Baseline,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::ShortCache => "short_cache",
            Self::SkuExact => "sku_exact",
            Self::SkuDefault => "sku_default",
            Self::FamilyExact => "family_exact",
            Self::FamilyDefault => "family_default",
            Self::Baseline => "baseline",
        })
    }
}

/// The table's answer. It takes no account of the device's limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pick {
    /// Query rows that share each load of K and V.
    pub q: u32,
    /// Keys that a team of 32 lanes handles at once.
    pub ne: u32,
    /// The rule that answered.
    pub rule: Rule,
}

/// The configuration for a head pair when no row applies.
pub fn baseline(dk: u32, dv: u32) -> Pick {
    let ne = match (dk, dv) {
        (128, 128) | (256, 256) | (512, 512) => 1,
        (64, 64) | (192, 192) | (192, 128) | (320, 256) | (576, 512) => 2,
        _ => 4,
    };
    Pick { q: 1, ne, rule: Rule::Baseline }
}

/// Looks up the configuration for `queries` rows over `keys` keys, where K is in `format`.
pub fn pick(gpu: AppleGpu, format: Format, dk: u32, dv: u32, keys: u32, queries: u32) -> Pick {
    if kv_bucket(keys) == 0 {
        return Pick { rule: Rule::ShortCache, ..baseline(dk, dv) };
    }
    let exact = (Some(kv_bucket(keys)), query_bucket(queries));
    let default = (None, query_domain(queries));
    let find = |sku, buckets, rule| {
        let row = INDEX.get(&(sku, format, (dk, dv), buckets))?;
        Some(Pick { q: row.q, ne: row.ne, rule })
    };
    find(gpu.sku, exact, Rule::SkuExact)
        .or_else(|| find(gpu.sku, default, Rule::SkuDefault))
        .or_else(|| find(representative(gpu.family)?, exact, Rule::FamilyExact))
        .or_else(|| find(representative(gpu.family)?, default, Rule::FamilyDefault))
        .unwrap_or(baseline(dk, dv))
}

/// The SKU whose rows stand in for the missing rows of a whole family.
fn representative(family: u32) -> Option<AppleSku> {
    (family == 9).then_some(AppleSku::M4Max)
}

/// A row of the table. It prints as a line of the table's CSV, under [`Row::CSV_HEADER`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Row {
    /// The chip that it was measured on.
    pub sku: AppleSku,
    /// The format of K.
    pub format: Format,
    /// The size of a K head.
    pub dk: u32,
    /// The size of a V head.
    pub dv: u32,
    /// An index into [`KV_BUCKET_STARTS`], or `None` (printed as -1) in a domain's default.
    pub kv_bucket: Option<u32>,
    /// 0 to 3 for one to four queries, and 4 for more. In a domain's default, 0 for one query and
    /// 1 for a batch.
    pub query_bucket: u32,
    /// Query rows that share each load of K and V.
    pub q: u32,
    /// Keys that a team of 32 lanes handles at once.
    pub ne: u32,
}

impl Row {
    /// The first line of the table's CSV.
    pub const CSV_HEADER: &str = "device,dtype,dk,dv,kv_bucket,query_bucket,q,ne";

    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split(',');
        Some(Self {
            sku: fields.next()?.parse().ok()?,
            format: fields.next()?.parse().ok()?,
            dk: fields.next()?.parse().ok()?,
            dv: fields.next()?.parse().ok()?,
            kv_bucket: fields.next()?.parse().ok(),
            query_bucket: fields.next()?.parse().ok()?,
            q: fields.next()?.parse().ok()?,
            ne: fields.next()?.parse().ok()?,
        })
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { sku, dk, dv, query_bucket, q, ne, .. } = self;
        let format = self.format.name().to_ascii_lowercase();
        let kv_bucket = self.kv_bucket.map_or(-1, i64::from);
        write!(f, "{sku},{format},{dk},{dv},{kv_bucket},{query_bucket},{q},{ne}")
    }
}

/// The table's 2,646 rows, in ggml's order.
pub fn rows() -> &'static [Row] {
    static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
        let lines = include_str!("fa-vec-apple.csv").lines().skip(1);
        lines.map(|line| Row::parse(line).expect("the embedded table is well formed")).collect()
    });
    &ROWS
}

/// The SKU, the format, the head pair and the two buckets.
type Key = (AppleSku, Format, (u32, u32), (Option<u32>, u32));

static INDEX: LazyLock<HashMap<Key, &Row>> = LazyLock::new(|| {
    let key =
        |row: &Row| (row.sku, row.format, (row.dk, row.dv), (row.kv_bucket, row.query_bucket));
    rows().iter().map(|row| (key(row), row)).collect()
});
