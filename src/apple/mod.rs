//! Apple's GPUs, and ggml's table of the (Q, NE) that suit each: plain data.

mod sku;
mod table;
#[cfg(test)]
mod tests;

pub use sku::{AppleGpu, AppleSku};
pub use table::{
    HEAD_PAIRS, KV_BUCKET_STARTS, Pick, Row, Rule, baseline, legal_ne, pick, query_bucket,
    query_domain,
};
