//! A Llama-architecture model on the GPU, built on wgquant's public API. Both demos use it.
//!
//! ```no_run
//! use wgquant::{Context, gguf};
//! use wgquant_model::{Llama, Sampling, Settings, Tokenizer};
//!
//! # async fn example(context: &Context) -> anyhow::Result<()> {
//! let file = gguf::Model::open("model.gguf")?;
//! let tokenizer = Tokenizer::new(file.header())?;
//! let mut model = Llama::load(context, file.header(), &file, &Settings::default()).await?;
//! let prompt = tokenizer.encode("Once upon a time")?;
//! let mut reply = model.reply(&tokenizer, &prompt, Sampling::GREEDY, 32).await?;
//! while let Some(text) = reply.next().await? {
//!     print!("{text}");
//! }
//! # Ok(()) }
//! ```

mod config;
mod generation;
mod graph;
mod kernels;
mod llama;
mod perplexity;
mod reply;
mod sampler;
mod steps;
mod template;
mod tokenizer;
mod weights;

pub use config::Config;
pub use generation::Generation;
pub use llama::{Llama, Memory, Settings};
pub use perplexity::Perplexity;
pub use reply::{Ending, Reply, Speed};
pub use sampler::Sampling;
pub use template::Conversation;
pub use tokenizer::Tokenizer;
pub use weights::Source;
