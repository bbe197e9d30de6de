//! Putting shaders through `scripts/shader-stats`, and reading what it prints.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::Command;

use crate::gpu::spirv::translate;
use crate::shader::Shader;

/// A compiler's statistics, by its own names for them.
pub(super) type Counts = HashMap<String, u32>;

/// What the compiler for `gpu` prints for `shaders`, with the checks that their back end would add.
fn compile(gpu: &str, shaders: &[&Shader], debug: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let paths = shaders.iter().enumerate().map(|(number, shader)| {
        let path = folder.path().join(format!("{number}.spv"));
        let words = translate(shader, &shader.source()).unwrap();
        std::fs::write(&path, bytemuck::cast_slice(&words)).unwrap();
        path
    });
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/shader-stats/run");
    let output =
        Command::new(script).arg(gpu).args(paths).env("AGX_MESA_DEBUG", debug).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The counts of each of `shaders`, on all cores.
pub(super) fn counts(gpu: &str, shaders: &[&Shader]) -> Vec<Counts> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let parse = |line: &str| {
        let pairs = line.split('\t').filter_map(|pair| pair.split_once('='));
        pairs.map(|(name, value)| (name.to_owned(), value.parse().unwrap())).collect()
    };
    // Neighbours take about as long as each other, so they are dealt out in turn.
    let share = |core| Vec::from_iter(shaders.iter().copied().skip(core).step_by(cores));
    let printed: Vec<String> = std::thread::scope(|scope| {
        let jobs = Vec::from_iter(
            (0..cores).map(|core| scope.spawn(move || compile(gpu, &share(core), ""))),
        );
        jobs.into_iter().map(|job| job.join().unwrap()).collect()
    });
    let mut lines = Vec::from_iter(printed.iter().map(|text| text.lines()));
    (0..shaders.len()).map(|number| parse(lines[number % cores].next().unwrap())).collect()
}

/// The instructions in each of the M1's loops that has 16 multiply-adds or more, in the order of their ends.
pub(super) fn arithmetic_loops(shader: &Shader) -> Vec<u32> {
    // A line of the disassembly is `address: bytes operation operands`. Each program starts at 0.
    let text = compile("m1", &[shader], "shaders");
    let mut programs: Vec<Vec<(i32, &str, &str)>> = Vec::new();
    for words in text.lines().map(|line| Vec::from_iter(line.split_whitespace())) {
        if let [address, _, operation, operands @ ..] = &words[..]
            && let Some(Ok(address)) =
                address.strip_suffix(':').map(|hex| i32::from_str_radix(hex, 16))
        {
            programs.extend((address == 0).then(Vec::new));
            programs.last_mut().unwrap().push((
                address,
                operation,
                operands.first().unwrap_or(&""),
            ));
        }
    }
    // The driver compiles programs of its own first, and the kernel's preamble has no loop.
    let loops = |program: &[(i32, &str, &str)]| -> Vec<u32> {
        let jumps = program.iter().filter(|(_, operation, _)| *operation == "jmp_any");
        let ranges = jumps
            .map(|(address, _, distance)| address + distance.parse::<i32>().unwrap()..=*address);
        let count = |range: RangeInclusive<i32>| {
            let inside = program.iter().filter(|(address, ..)| range.contains(address));
            let products = inside.clone().filter(|(_, operation, _)| *operation == "ffma").count();
            (products >= 16).then(|| inside.count() as u32)
        };
        ranges.filter_map(count).collect()
    };
    programs
        .iter()
        .rev()
        .map(|program| loops(program))
        .find(|found| !found.is_empty())
        .expect("a loop")
}
