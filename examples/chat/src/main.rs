//! Chat with a Llama-architecture GGUF model, wholly on the GPU.

#![deny(clippy::print_stdout, reason = "`println!` panics on a closed pipe")]

mod hub;
mod terminal;

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context as _, Result};
use clap::Parser;
use indicatif::ProgressBar;
use wgquant::{Context, Format, Options, gguf};
use wgquant_model::{Config, Conversation, Ending, Llama, Sampling, Settings, Tokenizer};

use crate::terminal::{note, printable};

const DEFAULT_MODEL: &str =
    "HuggingFaceTB/SmolLM2-360M-Instruct-GGUF:smollm2-360m-instruct-q8_0.gguf";

/// Chat with a Llama-architecture GGUF model, wholly on the GPU.
///
/// Text goes to standard output, and everything else to standard error.
/// WGPU_BACKEND, WGPU_ADAPTER_NAME and WGPU_POWER_PREF choose the adapter.
#[derive(Parser)]
struct Args {
    /// A GGUF file, or OWNER/REPO:FILE on Hugging Face, which is downloaded once
    #[arg(default_value = DEFAULT_MODEL)]
    model: PathBuf,
    /// Answer this and stop, instead of chatting
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, group = "job")]
    prompt: Option<String>,
    /// Continue the prompt as it is, without the chat template
    #[arg(long, requires = "prompt", conflicts_with = "system")]
    raw: bool,
    /// The system message
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// The most tokens in an answer [default: until the context is full]
    #[arg(long, value_name = "N")]
    tokens: Option<usize>,
    /// Always take the likeliest token
    #[arg(long, conflicts_with_all = ["temperature", "min_p", "seed"])]
    greedy: bool,
    /// What the logits are divided by
    #[arg(long, default_value_t = Sampling::CHAT.temperature)]
    temperature: f32,
    /// Leave out tokens that are less likely than this, relative to the likeliest
    #[arg(long, default_value_t = Sampling::CHAT.min_p)]
    min_p: f32,
    /// Repeat an earlier run's random choices
    #[arg(long)]
    seed: Option<u32>,
    /// Print each answer's token numbers instead of its text
    #[arg(long)]
    ids: bool,
    /// Score this text file, in chunks that fill the context, as llama-perplexity does
    #[arg(long, value_name = "FILE", group = "job")]
    perplexity: Option<PathBuf>,
    /// Time decoding, and a prompt of 512 tokens, from each of these numbers of tokens of context, as llama-bench does
    #[arg(long, value_name = "N,..", value_delimiter = ',', group = "job")]
    bench: Vec<u32>,
    /// The most tokens in a text [default: 4096, or 512 for --perplexity]
    #[arg(long, value_name = "N")]
    context: Option<u32>,
    /// The format that keys are kept in
    #[arg(long, value_name = "FORMAT", default_value_t = Settings::default().cache_k)]
    cache_k: Format,
    /// The format that values are kept in
    #[arg(long, value_name = "FORMAT", default_value_t = Settings::default().cache_v)]
    cache_v: Format,
    /// Use no optional GPU features, and WebGPU's default limits
    #[arg(long)]
    portable: bool,
}

fn main() -> ExitCode {
    let filter = env_logger::Env::default().default_filter_or("error,wgquant=warn");
    env_logger::Builder::from_env(filter).format_timestamp(None).format_target(false).init();
    match pollster::block_on(run(&Args::parse())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => match error.downcast_ref().map(io::Error::kind) {
            Some(io::ErrorKind::BrokenPipe) => ExitCode::from(141),
            _ => {
                note(format_args!("error: {error:#}"));
                ExitCode::FAILURE
            }
        },
    }
}

async fn run(args: &Args) -> Result<()> {
    let file = gguf::Model::open(hub::locate(&args.model)?)?;
    Config::new(file.header())?;
    match &args.perplexity {
        Some(text) => perplexity(args, &file, text).await,
        None if args.bench.is_empty() => chat(args, &file).await,
        None => bench(args, &file).await,
    }
}

/// Loads the model, with room for `tokens` unless the arguments say otherwise.
async fn load(args: &Args, file: &gguf::Model, tokens: Option<u32>) -> Result<Llama> {
    let options = if args.portable { Options::portable() } else { Options::default() };
    let context = Context::open(&options).await?;
    let Args { cache_k, cache_v, .. } = *args;
    let settings = Settings { context: args.context.or(tokens), cache_k, cache_v };
    let model = Llama::load(&context, file.header(), file, &settings).await?;
    let (adapter, memory, tokens) =
        (&context.adapter_info().name, model.memory(), model.capacity());
    note(format_args!("{adapter}: {memory} ({tokens} tokens, K in {cache_k}, V in {cache_v})"));
    Ok(model)
}

async fn chat(args: &Args, file: &gguf::Model) -> Result<()> {
    let tokenizer = Tokenizer::new(file.header())?;
    if let Some(text) = args.prompt.as_ref().filter(|_| args.raw) {
        return answer(args, &mut load(args, file, None).await?, &tokenizer, text).await.map(drop);
    }
    let mut conversation = Conversation::new(file.header(), args.system.as_deref())?;
    let mut model = load(args, file, None).await?;
    if let Some(question) = &args.prompt {
        return answer(args, &mut model, &tokenizer, &conversation.prompt(question)?)
            .await
            .map(drop);
    }
    if io::stdin().is_terminal() {
        note("Type a message. /new starts again, and Ctrl-C quits.");
    }
    while let Some(question) = terminal::ask()? {
        if question == "/new" {
            conversation.restart();
            continue;
        }
        let prompt = conversation.prompt(&question)?;
        if io::stdin().is_terminal() && tokenizer.encode(&prompt)?.len() > model.capacity() {
            note("That does not fit in the context. /new starts again, and --context makes room.");
            continue;
        }
        conversation.push(&question, &answer(args, &mut model, &tokenizer, &prompt).await?);
    }
    Ok(())
}

/// Prints what follows `prompt` as it comes, and returns it.
async fn answer(
    args: &Args,
    model: &mut Llama,
    tokenizer: &Tokenizer,
    prompt: &str,
) -> Result<String> {
    let Args { temperature, min_p, .. } = *args;
    let seed = args.seed.unwrap_or_else(|| fastrand::u32(..));
    let sampling =
        if args.greedy { Sampling::GREEDY } else { Sampling { temperature, min_p, seed } };
    let limit = args.tokens.unwrap_or(usize::MAX);
    let mut reply = model.reply(tokenizer, &tokenizer.encode(prompt)?, sampling, limit).await?;
    let (mut text, mut out) = (String::new(), io::stdout());
    while let Some(piece) = reply.next().await? {
        if !args.ids {
            write!(out, "{}", printable(&piece))?;
            out.flush()?;
        }
        text += &piece;
    }
    match args.ids {
        true => writeln!(out, "{:?}", reply.tokens())?,
        false => writeln!(out)?,
    }
    if reply.ending() == Some(Ending::ContextFull) {
        note("The context is full. --context makes more room.");
    }
    note(format_args!("[{}]", reply.speed()));
    Ok(text)
}

async fn perplexity(args: &Args, file: &gguf::Model, path: &Path) -> Result<()> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {path:?}"))?;
    // Neither a byte order mark nor Windows line ends are part of the text.
    let text = text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n");
    let tokenizer = Tokenizer::new(file.header())?;
    let mut model = load(args, file, Some(512)).await?;
    let bar = ProgressBar::no_length();
    let advance = |_, chunks| {
        bar.set_length(chunks as u64);
        bar.inc(1);
    };
    let score = model.perplexity(&tokenizer, &text, advance).await?;
    bar.finish_and_clear();
    Ok(writeln!(io::stdout(), "perplexity {:.4} over {} tokens", score.value(), score.tokens)?)
}

/// Generates from random tokens, so it needs no vocabulary and never stops early.
async fn bench(args: &Args, file: &gguf::Model) -> Result<()> {
    const PROMPT: usize = 512;
    let count = args.tokens.unwrap_or(128);
    let added = count.max(PROMPT) as u32;
    let longest = args.bench.iter().max().map(|depth| depth.saturating_add(added));
    let mut model = load(args, file, longest).await?;
    let (vocabulary, mut random) = (model.config().vocabulary, fastrand::Rng::with_seed(0));
    let mut text = |len| Vec::from_iter((0..len).map(|_| random.u32(..vocabulary)));
    for &depth in &args.bench {
        let prompt = text(depth as usize + 1);
        let decode = async || {
            let mut generation = model.generate(&prompt, Sampling::GREEDY, count).await?;
            let (start, mut tokens) = (Instant::now(), 0.0);
            while generation.next().await?.is_some() {
                tokens += 1.0;
            }
            Ok(tokens / start.elapsed().as_secs_f64())
        };
        writeln!(io::stdout(), "context {depth}: {}", median(decode).await?)?;
    }
    let depths = args.bench.iter().map(|&depth| depth as usize).filter(|&depth| depth > 0);
    for depth in std::iter::once(0).chain(depths) {
        if depth + PROMPT > model.capacity() {
            note(format_args!("A prompt of {PROMPT} tokens does not fit after {depth}."));
            continue;
        }
        let prompt = text(depth + PROMPT);
        let read = async || {
            // This leaves `depth` tokens in the cache.
            model.generate(&prompt[..=depth], Sampling::GREEDY, 0).await?;
            let start = Instant::now();
            model.generate(&prompt, Sampling::GREEDY, 1).await?.next().await?;
            Ok(PROMPT as f64 / start.elapsed().as_secs_f64())
        };
        writeln!(io::stdout(), "prompt of {PROMPT} from {depth}: {}", median(read).await?)?;
    }
    Ok(())
}

/// The median and the range of the rates that `run` gives.
async fn median(mut run: impl AsyncFnMut() -> Result<f64>) -> Result<String> {
    const RUNS: usize = 5;
    // The first run fills the cache, and is left out.
    run().await?;
    let mut rates = [0.0; RUNS];
    for rate in &mut rates {
        *rate = run().await?;
    }
    rates.sort_by(f64::total_cmp);
    let (least, median, most) = (rates[0], rates[RUNS / 2], rates[RUNS - 1]);
    Ok(format!("{median:.1} tokens/s ({least:.1} to {most:.1})"))
}
