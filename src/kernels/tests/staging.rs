//! `lib/stage_tile.wgsl` serves every format, though attention stages only those of a cache.

use super::open;
use crate::ops::runs::upload_lattice;
use crate::shader::{Lookup, Shader, Slices};
use crate::{Capabilities, Format, Tier, compare, cpu, sample};

const THREADS: u32 = 64;
/// The matrix's columns, and those of the tile, which starts in the middle of a long block.
const COLUMNS: u32 = 512;
const TILE_COLUMNS: std::ops::Range<u32> = 192..320;

fn shader(capabilities: &Capabilities, format: Format) -> Shader {
    let (side, len) = (capabilities.matrix_size, TILE_COLUMNS.len() as u32);
    let row_bytes = format.bytes_for(COLUMNS.into()).unwrap() as u32;
    let alignment = 1 << (row_bytes | format.block_bytes() << 1 | 16).trailing_zeros();
    let slices = Slices::for_staging(format, len, 1);
    let mut shader = Shader::new("lib/stage_tile.wgsl", capabilities, Tier::Matrices);
    shader.root = ("staging test", include_str!("staging.wgsl"));
    shader
        .operand("w", slices.staged_operand("w_", [side, THREADS], alignment, Lookup::Staged))
        .constant("THREADS", THREADS)
        .constant("WIDTH", capabilities.subgroup_width)
        .constant("SIDE", side)
        .constant("TILE", side)
        .constant("ROW_BYTES", row_bytes)
        .constant("FIRST_COLUMN", TILE_COLUMNS.start);
    shader
}

#[test]
fn staging_compiles_for_every_format() {
    for &format in Format::ALL {
        let shader = shader(&Capabilities::nvidia(), format);
        crate::gpu::spirv::translate(&shader, &shader.source()).unwrap();
    }
}

#[test]
#[ignore = "it needs cooperative matrices; .ci/run runs it on a driver that has them"]
fn a_staged_tile_of_any_format_is_its_values_in_f16_and_residuals_make_up_the_rest() {
    let context = open(Tier::Matrices);
    let capabilities = context.capabilities();
    assert_eq!(capabilities.tier, Tier::Matrices);
    let (rows, len) = (capabilities.matrix_size as usize, TILE_COLUMNS.len());
    for &format in Format::ALL {
        let bytes = sample::blocks(format, 1, rows as u64 * u64::from(COLUMNS)).unwrap();
        let values = cpu::dequantize(format, &bytes).unwrap();
        let tile =
            values.chunks(COLUMNS as usize).map(|row| &row[TILE_COLUMNS.start as usize..][..len]);
        let expected = Vec::from_iter(tile).concat();

        let data = context.upload(&bytes, 1).unwrap();
        let result =
            context.allocate(4 * (2 * expected.len() as u64 + u64::from(THREADS)), 4).unwrap();
        let [data_window, result_window] = [&data, &result]
            .map(|region| region.window(capabilities, "a test's", 0..region.len()).unwrap());
        let (kernel, lattice) = (
            context.compile(&shader(capabilities, format)).unwrap(),
            upload_lattice(&context, format).unwrap(),
        );
        let binder =
            context.bind(&kernel).storage("w_data", &data_window).storage("w_lattice", &lattice);
        let dispatch = binder.storage("result", &result_window).finish().unwrap();
        let record = |pass: &mut wgpu::ComputePass<'_>| {
            dispatch.record(pass, [], [1; 3]);
            Ok(())
        };
        context.run_blocking(record).unwrap();

        let found: Vec<f32> = context.download_blocking(&result).unwrap();
        let (staged, rest) = found.split_at(expected.len());
        let (residuals, bounds) = rest.split_at(expected.len());
        let rounded = compare(staged, &expected, len).unwrap();
        assert!(rounded.within(1e-6), "{format}: {rounded}");
        let sums = Vec::from_iter(staged.iter().zip(residuals).map(|(a, b)| a + b));
        let whole = compare(&sums, &expected, len).unwrap();
        assert!(whole.within(1e-11), "{format} with residuals: {whole}");
        let peak = |values: &[f32]| values.iter().fold(0f32, |peak, value| peak.max(value.abs()));
        assert!(peak(bounds) >= peak(&expected), "{format}");
    }
}
