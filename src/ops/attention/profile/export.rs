//! The Apple table's grid, and a profile as rows of that table.

use std::collections::BTreeMap;

use super::shape::Shape;
use crate::Format;
use crate::apple::{
    AppleGpu, HEAD_PAIRS, KV_BUCKET_STARTS, Row, legal_ne, pick, query_bucket, query_domain,
};
use crate::ops::attention::Config;
use crate::ops::tunable::Entry;
use crate::profile::{Profile, commonest};

/// A query count for each of the table's query buckets.
const QUERIES: [u32; 5] = [1, 2, 3, 4, 8];

impl Shape {
    /// The 300 shapes of the Apple table's grid, those of one query first: its six formats, ten head
    /// pairs and five query buckets, with 32 heads over 4 KV heads.
    pub fn grid() -> Vec<Self> {
        use Format::{F16, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0};
        let mut shapes = Vec::new();
        for queries in QUERIES {
            for k_format in [F16, Q8_0, Q4_0, Q4_1, Q5_0, Q5_1] {
                shapes.extend(HEAD_PAIRS.map(|(dk, dv)| Self {
                    k_format,
                    v_format: (dk != 576).then_some(k_format),
                    dk,
                    dv,
                    heads: 32,
                    kv_heads: 4,
                    queries,
                    sequences: 1,
                }));
            }
        }
        shapes
    }
}

impl Profile {
    /// The measured (Q, NE) as rows of the Apple table for `gpu`: a default and its exceptions where
    /// a whole domain is measured, and exact rows elsewhere.
    ///
    /// What the table cannot say is left out: other knobs, short caches, mixed formats, untabled
    /// head pairs, the matrix kernel, and values of NE that ggml lacks. Stale entries count, unless
    /// [`Profile::without_stale`] has dropped them.
    pub fn rows(&self, gpu: AppleGpu) -> Vec<Row> {
        let tabled = |shape: &Shape| {
            HEAD_PAIRS.contains(&(shape.dk, shape.dv))
                && shape.v_format.is_none_or(|format| format == shape.k_format)
        };
        // The table knows no head counts. Where shapes compete for a row, the grid's come last and win.
        let mut domains = BTreeMap::<_, BTreeMap<_, _>>::new();
        for shape in self.shapes().filter(tabled).chain(Shape::grid()) {
            let Shape { k_format, dk, dv, queries, .. } = shape;
            for (bucket, keys) in (0..).zip(KV_BUCKET_STARTS).skip(1) {
                let builtin = pick(gpu, k_format, dk, dv, keys, queries);
                let (q, ne) = match self.get(&shape, keys) {
                    Entry::Builtin if gpu.is_apple() => (builtin.q, builtin.ne),
                    Entry::Tuned(Config::Vec(config)) => (config.tiling.q, config.ne),
                    _ => continue,
                };
                if legal_ne(dk, dv).contains(&ne) {
                    let cells = domains.entry((k_format, dk, dv, query_domain(queries)));
                    cells.or_default().insert((bucket, query_bucket(queries)), (q, ne));
                }
            }
        }

        let mut rows = Vec::new();
        for ((format, dk, dv, domain), cells) in domains {
            let row = |kv_bucket, query_bucket, (q, ne)| Row {
                sku: gpu.sku,
                format,
                dk,
                dv,
                kv_bucket,
                query_bucket,
                q,
                ne,
            };
            let query_buckets = QUERIES.iter().filter(|n| query_domain(**n) == domain).count();
            let whole = cells.len() == query_buckets * (KV_BUCKET_STARTS.len() - 1);
            let default = commonest(&cells.values().copied().collect::<Vec<_>>()).filter(|_| whole);
            rows.extend(default.map(|pick| row(None, domain, pick)));
            let exceptions = cells.into_iter().filter(|(_, pick)| Some(*pick) != default);
            rows.extend(exceptions.map(|((kv, queries), pick)| row(Some(kv), queries, pick)));
        }
        rows
    }
}
