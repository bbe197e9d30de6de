//! Builds the web demo for wasm, and serves it on this computer.

use std::collections::HashMap;
use std::io::BufReader;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use cargo_metadata::Message;
use clap::Parser;
use tiny_http::{Header, Response, Server};

const TARGET: &str = "wasm32-unknown-unknown";

/// Builds the web demo for wasm, and serves it on this computer.
#[derive(Parser)]
struct Args {
    /// The port to listen on. With 0 the system picks one
    #[arg(long, default_value_t = 8080)]
    port: u16,
}

fn main() -> Result<()> {
    let Args { port } = Args::parse();
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let server = Server::http((Ipv4Addr::LOCALHOST, port))
        .map_err(|error| anyhow!("cannot listen on port {port}; try --port: {error}"))?;

    let wasm = build(package)?;
    let bindings = wasm.with_file_name("bindings");
    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(&wasm)
        .web(true)?
        .omit_default_module_path(false)
        .generate(&bindings)?;
    let mut files = HashMap::from([("/".to_owned(), package.join("page/index.html"))]);
    for entry in fs::read_dir(package.join("page"))?.chain(fs::read_dir(&bindings)?) {
        let entry = entry?;
        files.insert(format!("/{}", entry.file_name().display()), entry.path());
    }

    println!("Serving http://{}/", server.server_addr());
    for request in server.incoming_requests() {
        let url = request.url().split('?').next().unwrap_or_default();
        let response = files.get(url).and_then(|path| file(path));
        // A browser that has gone away is no reason to stop.
        let _ = request.respond(response.unwrap_or_else(|| Response::empty(404).boxed()));
    }
    Ok(())
}

/// Compiles this package's library, in the profile of this program. Gives the module's path.
fn build(package: &Path) -> Result<PathBuf> {
    // WASM_RUSTC names another compiler, where the usual one lacks the target.
    let mut cargo = Command::new(env!("CARGO"))
        .envs(env::var_os("WASM_RUSTC").map(|rustc| ("RUSTC", rustc)))
        .current_dir(package)
        .args(["build", "--locked", "--lib", "--target", TARGET])
        .args(["--target-dir", "../../target/web", "--message-format=json-render-diagnostics"])
        .args((!cfg!(debug_assertions)).then_some("--release"))
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot start cargo")?;
    let mut outputs = Vec::new();
    for message in Message::parse_stream(BufReader::new(cargo.stdout.take().context("no output")?))
    {
        if let Message::CompilerArtifact(artifact) = message? {
            outputs.extend(artifact.filenames);
        }
    }
    ensure!(cargo.wait()?.success(), "the build failed. It needs `rustup target add {TARGET}`");
    let wasm = outputs.into_iter().rfind(|path| path.extension() == Some("wasm"));
    Ok(wasm.context("cargo built no wasm module")?.into())
}

fn file(path: &Path) -> Option<tiny_http::ResponseBox> {
    let content_type = match path.extension()?.to_str()? {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css",
        "js" => "text/javascript",
        "wasm" => "application/wasm",
        _ => return None,
    };
    let header = Header::from_bytes("Content-Type", content_type).ok()?;
    Some(Response::from_file(fs::File::open(path).ok()?).with_header(header).boxed())
}
