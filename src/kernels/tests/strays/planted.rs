//! Each kind of fault is seen, and the last sound access before it is not taken for one.

use super::{Watched, native, open};
use crate::shader::Shader;
use crate::{Context, Tier};

const KERNEL: &str = "
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
struct Memory { words: array<u32, 4>, floats: array<f32, 1024> }
var<workgroup> memory: Memory;
var<workgroup> counters: array<atomic<u32>, 4>;
var<private> own: array<vec4<u32>, 4>;
const TABLE = array(1u, 2u, 3u, 5u);

fn through(values: ptr<function, array<u32, 4>>, index: u32) -> u32 {
    return (*values)[index];
}

@compute @workgroup_size(32)
fn main() {
    let i = words[0];
    var local: array<u32, 4>;
    var quad = vec4(i);
    FAULT
    if i == 4u {
        return;
    }
}
";

/// Requires that `statement` strays at `operand` if `i` is 4, and not if it is 3.
fn assert_seen(watched: &Watched, tier: Tier, statement: &str, operand: &str) {
    let mut shader = Shader::new("kernels/receipt.wgsl", watched.context.capabilities(), tier);
    shader.root = ("a planted fault", KERNEL.replace("FAULT", statement).leak());
    let run = |context: &Context, i: u32| {
        let words = context.upload(&[i; 4], 4).unwrap();
        let window = words.window(context.capabilities(), "the words", 0..16).unwrap();
        let kernel = context.compile(&shader).unwrap();
        let dispatch = context.bind(&kernel).storage("words", &window).finish().unwrap();
        let record = |pass: &mut wgpu::ComputePass<'_>| {
            dispatch.record(pass, [], [1; 3]);
            Ok(())
        };
        context.run_blocking(record).unwrap();
    };
    assert_eq!(watched.stray_in(|context| run(context, 3)), None, "{statement}");
    let stray = watched.stray_in(|context| run(context, 4)).expect(statement);
    assert!(stray.starts_with(&format!("`{operand}` in")), "{statement}: {stray}");
}

#[test]
fn an_index_out_of_range_is_seen() {
    let watched = Watched::new(&open(Tier::Portable));
    let faults = [
        ("words[1] = words[i];", "i"),
        ("words[i] = 3u;", "i"),
        ("if i == 4u { words[4] = 1u; }", "4"),
        ("memory.words[i] = 1u;", "i"),
        ("atomicAdd(&counters[i], 1u);", "i"),
        ("words[1] = own[i].x;", "i"),
        ("own[0][i] = 1u;", "i"),
        ("local[i] += 1u;", "i"),
        ("local[3 - i32(i)] = 1u;", "3 - i32(i)"),
        ("words[1] = through(&local, i);", "index"),
        ("words[1] = TABLE[i];", "i"),
        ("quad[i] = 1u;", "i"),
        ("words[1] = (quad + 1u)[i];", "i"),
        ("words[1] = local[words[i - 1u]];", "words[i - 1u]"),
    ];
    for (statement, operand) in faults {
        assert_seen(&watched, Tier::Portable, statement, operand);
    }
}

#[test]
fn a_division_by_zero_is_seen() {
    let watched = Watched::new(&open(Tier::Portable));
    let faults = [
        ("words[1] = 1u + (i + 1u) / (4u - i) * 2u;", "(4u - i)"),
        ("let d = 4u - i; words[1] = local[i / 2u % d];", "d"),
        ("words[1] = (quad.xy / vec2(1u, 4u - i)).x;", "vec2(1u, 4u - i)"),
        ("words[1] = (quad % (4u - i)).x;", "(4u - i)"),
    ];
    for (statement, operand) in faults {
        assert_seen(&watched, Tier::Portable, statement, operand);
    }
}

#[test]
#[ignore = "it needs cooperative matrices; .ci/run runs it on a driver that has them"]
fn a_matrix_that_ends_past_its_array_is_seen() {
    let watched = native();
    let side = watched.context.capabilities().matrix_size;
    let edge = format!("{}u + i", 1024 - 3 - (side - 1) * 32 - side);
    for (from, to) in [(&*edge, "i"), ("i", &*edge)] {
        let load = format!("coopLoadT<coop_mat{side}x{side}<f32, C>>(&memory.floats[{from}], 32u)");
        let statement = format!("let m = {load}; coopStoreT(m, &memory.floats[{to}], 32u);");
        assert_seen(&watched, Tier::Matrices, &statement, &edge);
    }
}
