//! The program, as a user runs it on the tiny test model.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use tiny_http::{Response, Server};

const TINY: &str = "../model/tests/data/tiny.gguf";

fn chat(model: &str, options: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wgquant-chat"));
    command.arg(model).args(options.split_whitespace());
    command
}

/// Standard output if the command succeeds, and otherwise standard error.
fn run(command: &mut Command, input: &str) -> Result<String, String> {
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    match output.status.code() {
        Some(0) => Ok(String::from_utf8(output.stdout).unwrap()),
        Some(1) => Err(String::from_utf8(output.stderr).unwrap()),
        _ => panic!("{output:?}"),
    }
}

#[test]
fn a_chat_remembers_its_turns_until_told_not_to() {
    let out = run(&mut chat(TINY, "--greedy --tokens 4 --ids"), "Hi\r\n\nHi\n/new\nHi").unwrap();
    let [first, second, third] = out.lines().collect::<Vec<_>>()[..] else { panic!("{out}") };
    assert!(first != second && first == third, "{out}");
}

#[test]
fn raw_text_is_continued_as_llama_cpp_does() {
    let prompt = "The lighthouse stood at the end of a long stone pier, and in 1887 its \
        keeper, who had not seen another soul in three";
    let out = run(chat(TINY, "--raw --greedy --tokens 4 --ids --prompt").arg(prompt), "");
    assert_eq!(out.unwrap(), "[73, 459, 420, 505]\n");
}

#[test]
fn perplexity_is_llama_cpps_also_for_a_windows_file() {
    // From `llama-perplexity -m tiny.gguf -f text.txt -c 64`.
    const EXPECTED: f64 = 70496.1678;
    let text = std::fs::read_to_string("../model/tests/data/text.txt").unwrap();
    let mut file = tempfile::NamedTempFile::new().unwrap();
    write!(file, "\u{FEFF}{}", text.replace('\n', "\r\n")).unwrap();
    let out = run(chat(TINY, "--context 64 --perplexity").arg(file.path()), "").unwrap();
    let found: f64 = out.split(' ').nth(1).unwrap().parse().unwrap();
    assert!((found / EXPECTED - 1.0).abs() <= 0.01, "{out}");
}

#[test]
fn the_benchmark_times_decoding_and_each_prompt_that_fits() {
    let out = run(&mut chat(TINY, "--bench 4 --tokens 2 --context 512"), "").unwrap();
    let labels = Vec::from_iter(out.lines().filter_map(|line| line.split(':').next()));
    assert_eq!(labels, ["context 4", "prompt of 512 from 0"]);
}

#[test]
fn bad_arguments_are_explained() {
    for (model, options, cause) in [
        ("absent.gguf", "", "absent.gguf"),
        ("Cargo.toml", "", "GGUF"),
        ("owner/repo:../model.gguf", "", "neither a file nor OWNER/REPO:FILE"),
        (TINY, "--perplexity absent.txt", "cannot read \"absent.txt\""),
        (TINY, "--cache-k q4_k", "Q4_K"),
        (TINY, "--context 0", "too short"),
    ] {
        let error = run(&mut chat(model, options), "").unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn only_a_whole_download_is_kept() {
    let server = Server::http("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", server.server_addr());
    let model = std::fs::read(TINY).unwrap();
    let answers =
        [(404, Vec::new()), (200, model[..model.len() / 2].to_vec()), (200, model.clone())];
    let hub = std::thread::spawn(move || {
        for (status, body) in answers {
            let request = server.recv().unwrap();
            assert_eq!(request.url(), "/owner/repo/resolve/main/tiny.gguf");
            request.respond(Response::from_data(body).with_status_code(status)).unwrap();
        }
    });
    let folder = tempfile::tempdir().unwrap();
    // A missing text ends the run just after the model is opened.
    let mut command = chat("owner/repo:tiny.gguf", "--perplexity absent.txt");
    command
        .env("HF_ENDPOINT", endpoint)
        .env("WGQUANT_MODELS", folder.path())
        .env_remove("HF_TOKEN");
    let kept = folder.path().join(Path::new("owner/repo"));
    for (cause, files) in [("404", 0), ("cannot download", 0), ("absent.txt", 1), ("absent.txt", 1)]
    {
        let error = run(&mut command, "").unwrap_err();
        assert!(error.contains(cause), "{error}");
        assert_eq!(kept.read_dir().map_or(0, Iterator::count), files);
    }
    hub.join().unwrap();
    assert_eq!(std::fs::read(kept.join("tiny.gguf")).unwrap(), model);
}
