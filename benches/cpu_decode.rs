//! Times `cpu::dequantize_into` beside ggml's `dequantize_row_*`, on one thread and the same bytes.
//!
//! ```sh
//! micromamba create -y -p .tools/llama -c conda-forge llama.cpp
//! GGML_BASE=.tools/llama/lib/libggml-base.so cargo bench --bench cpu_decode
//! ```
//!
//! It prints a CSV row for each format that the library has, in elements per nanosecond of CPU time.

use std::error::Error;
use std::hint::black_box;

use cpu_time::ThreadTime;
use libloading::Library;
use wgquant::{Format, cpu, sample};

type DequantizeRow = unsafe extern "C" fn(blocks: *const u8, out: *mut f32, elements: i64);

/// An output that fits the cache, and one that does not.
const SIZES: [usize; 2] = [1 << 16, 1 << 24];

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::var_os("GGML_BASE").ok_or("set GGML_BASE to the path of libggml-base")?;
    // SAFETY: loading ggml runs nothing but its own initializers.
    let ggml = unsafe { Library::new(path)? };
    println!("format,elements,wgquant,ggml,ratio");
    for elements in SIZES {
        let mut log_ratios = Vec::new();
        for &format in Format::ALL {
            let name =
                format!("dequantize_row_{}", format.name().to_lowercase().replace("_k", "_K"));
            // SAFETY: every function of this name has this signature.
            let Ok(peer) = (unsafe { ggml.get::<DequantizeRow>(name.as_bytes()) }) else {
                continue;
            };
            let [own, peer] = speeds(format, *peer, elements)?;
            println!("{format},{elements},{own:.2},{peer:.2},{:.2}", own / peer);
            log_ratios.push((own / peer).ln());
        }
        let mean = (log_ratios.iter().sum::<f64>() / log_ratios.len() as f64).exp();
        println!("geometric mean,{elements},,,{mean:.2}");
    }
    Ok(())
}

/// The best of several turns each, for wgquant and for ggml, which must agree on the values.
fn speeds(format: Format, peer: DequantizeRow, elements: usize) -> wgquant::Result<[f64; 2]> {
    let blocks = sample::blocks(format, 1, elements as u64)?;
    let (mut own_out, mut peer_out) = (vec![0.0; elements], vec![0.0; elements]);
    let mut best = [0.0f64; 2];
    for _ in 0..7 {
        let own = speed(elements, || {
            cpu::dequantize_into(format, &blocks, black_box(&mut own_out)).expect("sizes match");
        });
        // SAFETY: both slices hold exactly `elements` elements.
        let peer = speed(elements, || unsafe {
            peer(blocks.as_ptr(), peer_out.as_mut_ptr(), elements as i64);
        });
        best = [best[0].max(own), best[1].max(peer)];
    }
    assert!(own_out == peer_out, "{format} decodes differently");
    Ok(best)
}

fn speed(elements: usize, mut decode: impl FnMut()) -> f64 {
    let start = ThreadTime::now();
    (0..SIZES[1] / elements).for_each(|_| decode());
    SIZES[1] as f64 / start.elapsed().as_nanos() as f64
}
