//! The `wgquant` tool. Each command is a module with its `Args` and a `run`.

#![deny(clippy::print_stdout, reason = "`println!` panics on a closed pipe; use `outln!`")]

/// Prints a line like `println!`, but returns an `io::Result`.
macro_rules! outln {
    ($($argument:tt)*) => {{
        use std::io::Write as _;
        writeln!(std::io::stdout(), $($argument)*)
    }};
}

mod attend;
mod bench;
mod check;
mod dequant;
mod gpu_args;
mod info;
mod knobs;
mod output;
mod pick;
mod profile_cache;
mod tune;
mod wgsl;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// ggml's quantized formats and flash-attention decode, on any GPU that wgpu reaches.
///
/// WGPU_BACKEND, WGPU_ADAPTER_NAME and WGPU_POWER_PREF choose the adapter. RUST_LOG=info logs more.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    check: check::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Run an attention case from a GGUF file, and save the output as .npy.
    Attend(attend::Args),
    /// Time the kernels, against the peers and this device's copy bandwidth.
    Bench(Box<bench::Args>),
    /// Check every operation against the CPU reference. Runs when no command is given.
    Check(check::Args),
    /// Decode a GGUF model's tensors to a .safetensors or .npy file.
    Dequant(dequant::Args),
    /// List the adapters, with their features, limits, SKU and family.
    Info(info::Args),
    /// Look up the Apple table's (Q, NE) for a shape. Needs no GPU.
    Pick(pick::Args),
    /// Find this device's fastest configurations, and save them for the other commands.
    Tune(Box<tune::Args>),
    /// List the kernels for a kind of device, or print one. Needs no GPU.
    Wgsl(Box<wgsl::Args>),
}

fn main() -> ExitCode {
    let filter = env_logger::Env::default().default_filter_or("error,wgquant=warn");
    env_logger::Builder::from_env(filter).format_timestamp(None).format_target(false).init();
    let cli = Cli::parse();
    let result = match cli.command.unwrap_or(Command::Check(cli.check)) {
        Command::Attend(args) => attend::run(&args),
        Command::Bench(args) => bench::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Dequant(args) => dequant::run(&args),
        Command::Info(args) => info::run(&args),
        Command::Pick(args) => pick::run(&args),
        Command::Tune(args) => tune::run(&args),
        Command::Wgsl(args) => wgsl::run(&args),
    };
    result.map_or_else(|error| report(&error), |()| ExitCode::SUCCESS)
}

fn report(error: &anyhow::Error) -> ExitCode {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    if causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        // The reader has seen enough. This is how a shell reports SIGPIPE.
        return ExitCode::from(141);
    }
    let _ = writeln!(io::stderr(), "error: {}", printable(&format!("{error:#}")));
    ExitCode::FAILURE
}

/// Escapes the control characters that text from a file or a driver could hold, line ends aside.
fn printable(text: &str) -> String {
    let show = |c: char| match c.is_control() && c != '\n' {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    text.chars().map(show).collect()
}
