//! The register budget, by Mesa's compilers for GPUs that are not at hand. These are a compiler's
//! counts, and say nothing exact about a GPU's speed.
//!
//! With `WGQUANT_TEST_COUNTS` set to a folder, the M1's counts are written there.

mod cases;
mod compiler;

use std::fmt::Write as _;
use std::path::Path;

use self::cases::Case;
use self::compiler::{Counts, arithmetic_loops, counts};
use crate::apple::AppleSku;
use crate::ops::attention::{Config, Knobs};
use crate::ops::matvec::default_config;
use crate::{Attention, Capabilities, Format, MatvecDesc};

fn count<'a>(gpu: &str, cases: &'a [Case]) -> impl Iterator<Item = (&'a Case, Counts)> {
    cases.iter().zip(counts(gpu, &Vec::from_iter(cases.iter().map(|case| &case.shader))))
}

/// Instructions in matvec's loop for each weight, and the most that there may be.
fn matvec_loops(mac: &Capabilities) -> Vec<(Case, f32, f32)> {
    use Format::{IQ2_S, IQ2_XS, IQ2_XXS, IQ3_S, IQ3_XXS, Q4_0, Q4_K, Q6_K, Q8_0};
    let simple = [Q4_0, Q4_K, Q8_0].map(|format| (format, 4.5));
    let others = [Q6_K, IQ2_XXS, IQ2_XS, IQ2_S, IQ3_XXS, IQ3_S].map(|format| (format, 8.0));
    let measure = |(format, most)| {
        let desc = MatvecDesc::new(format, 14336, 4096);
        let config = default_config(mac, &desc, None);
        let shader = config.shader(mac, &desc);
        let each = arithmetic_loops(&shader)[0] as f32 / (config.run * config.unroll) as f32;
        (
            Case { name: format!("matvec {format} 14336x4096"), shader, fewest_threads: 768 },
            each,
            most,
        )
    };
    simple.into_iter().chain(others).map(measure).collect()
}

/// Instructions in attention's loop over tiles for each element of K and V, with the branches that
/// only masked tiles take, and the most that there may be.
fn attention_loops(mac: &Capabilities) -> Vec<(Case, f32, f32)> {
    let measure = |(format, most)| {
        let desc = cases::attention_desc(format, (128, 128), 4, 1);
        let config = Attention::choose(mac, &desc, desc.keys, &Knobs::default()).unwrap().config;
        let Config::Vec(vec) = config else { panic!("{config} is a default") };
        let shader = config.shader(mac, &desc).unwrap();
        let [scores, values, tile, _batch] = arithmetic_loops(&shader)[..] else {
            panic!("other loops")
        };
        // The loop over a tile holds one round of each of the other two.
        let more_rounds = |ne: u32| config.tile * 8 / (config.threads * ne) - 1;
        let instructions = tile + scores * more_rounds(vec.ne) + values * more_rounds(vec.value_ne);
        let each =
            (instructions * config.threads) as f32 / (config.tile * (desc.dk + desc.dv)) as f32;
        (
            Case { name: format!("attention vec {format} gqa4"), shader, fewest_threads: 512 },
            each,
            most,
        )
    };
    // The goal is 8. These bounds keep what has been reached: see docs/platforms.md.
    [(Format::Q4_0, 11.0), (Format::Q8_0, 12.0)].map(measure).into()
}

#[test]
#[ignore = "it needs `scripts/shader-stats/run install`"]
fn default_kernels_keep_the_register_budget_of_an_m1() {
    let mac = Capabilities::mac(AppleSku::M1Max);
    let (mut cases, mut loops, mut faults) = (Vec::new(), Vec::new(), Vec::new());
    for (case, each, most) in matvec_loops(&mac).into_iter().chain(attention_loops(&mac)) {
        if each > most {
            faults.push(format!("{} takes {each} instructions for each element", case.name));
        }
        loops.push(format!("{each:.2}"));
        cases.push(case);
    }
    cases.extend(
        [cases::listed(&mac), cases::products(&mac), cases::table_picks()].into_iter().flatten(),
    );

    let mut table =
        "kernel,instructions,half_registers,threads,spills,loop_instructions_per_element\n"
            .to_owned();
    for (number, (case, counts)) in count("m1", &cases).enumerate() {
        let [instructions, registers, threads, spills, scratch] =
            ["Instructions", "GPRs", "Threads", "Spills", "Scratch"].map(|name| counts[name]);
        if spills + scratch > 0 || threads < case.fewest_threads {
            faults.push(format!(
                "{}: {spills} spills, {scratch} bytes of scratch, {threads} threads",
                case.name
            ));
        }
        let each = loops.get(number).map_or("", String::as_str);
        writeln!(table, "{},{instructions},{registers},{threads},{spills},{each}", case.name)
            .unwrap();
    }
    if let Some(folder) = std::env::var_os("WGQUANT_TEST_COUNTS") {
        std::fs::write(Path::new(&folder).join("apple-m1.csv"), table).unwrap();
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
#[ignore = "it needs `scripts/shader-stats/run install`"]
fn default_kernels_keep_the_register_budget_of_rdna() {
    let amd = Capabilities::amd();
    let cases = Vec::from_iter(cases::listed(&amd).into_iter().chain(cases::common_heads(&amd)));
    for gpu in ["rdna2", "rdna3"] {
        let spills = |counts: &Counts| {
            counts["Spilled VGPRs"] + counts["Spilled SGPRs"] + counts["Scratch size"] > 0
        };
        let spilling = count(gpu, &cases).filter(|(_, counts)| spills(counts));
        assert_eq!(Vec::from_iter(spilling.map(|(case, _)| &case.name)), [""; 0], "on {gpu}");
    }
}
