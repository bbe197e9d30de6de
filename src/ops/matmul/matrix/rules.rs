//! The matrix kernel's default configurations.

use super::MatrixConfig;
use crate::Capabilities;
use crate::ops::product::Product;

/// A tile, as its subgroups and their sums, and the lanes that read a step of a row.
type Shape = ([u32; 3], [u32; 2], u32);

/// The tiles, from the smallest. With matrices of 16, their rows by tokens are 32 x 16, 64 x 32, 64 x 64
/// and 128 x 128.
const TILES: [Shape; 4] = [
    ([1, 1, 4], [2, 1], 8),
    ([4, 1, 2], [1, 2], 8),
    ([2, 2, 2], [2, 2], 8),
    ([2, 2, 2], [4, 4], 8),
];
/// The smallest for a matrix with few rows: 16 x 32, with steps twice as long.
const FOR_FEW_ROWS: Shape = ([1, 1, 8], [1, 2], 16);
/// A software driver takes seconds to compile each matrix of sums.
const SOFTWARE_TILES: [Shape; 2] = [([1, 1, 2], [1, 1], 4), ([2, 2, 1], [1, 2], 4)];

/// Whether the smallest tile would leave a core under two workgroups, which then waits for memory at every step.
fn has_few_rows(capabilities: &Capabilities, product: &Product) -> bool {
    product.rows < 4 * capabilities.matrix_size * capabilities.hardware.cores
        && !capabilities.software
}

/// With fewer tokens than this, matvec is the quicker.
pub(in crate::ops::matmul) fn fewest_tokens(capabilities: &Capabilities, product: &Product) -> u32 {
    if has_few_rows(capabilities, product) { 9 } else { 5 }
}

/// A configuration for each range of token counts, after the most that it takes. There are none if the
/// rows are no whole runs, or if the device has too little workgroup memory.
pub(in crate::ops::matmul) fn stages(
    capabilities: &Capabilities,
    product: &Product,
) -> Option<Vec<(u32, MatrixConfig)>> {
    let mut tiles = if capabilities.software { SOFTWARE_TILES.to_vec() } else { TILES.to_vec() };
    if has_few_rows(capabilities, product) {
        tiles[0] = FOR_FEW_ROWS;
    }
    let configs =
        Vec::from_iter(tiles.into_iter().filter_map(|shape| config(capabilities, product, shape)));
    let tile = |config: &MatrixConfig| config.tile(capabilities, product.format);
    // A larger tile decodes each weight for more tokens. It takes over once the smaller one would decode
    // them again, unless it then leaves too many cores idle.
    let most_tokens = |[small, large]: [&MatrixConfig; 2]| {
        let (small, large) = (tile(small), tile(large));
        let row_tiles = product.rows.div_ceil(large.rows).max(1);
        let token_tiles = (2 * capabilities.hardware.cores / 3).div_ceil(row_tiles).max(1);
        small.vectors.max((token_tiles - 1) * large.vectors)
    };
    let mut stages =
        Vec::from_iter(configs.windows(2).map(|pair| (most_tokens([&pair[0], &pair[1]]), pair[0])));
    stages.push((u32::MAX, *configs.last()?));
    // A tile whose range is empty is left out.
    stages.dedup_by(|later, earlier| later.0 <= earlier.0);
    Some(stages)
}

fn config(
    capabilities: &Capabilities,
    product: &Product,
    (groups, sums, lanes): Shape,
) -> Option<MatrixConfig> {
    // A lane takes a group of quantized weights. Plain floats are a line to a lane, so twice the lanes
    // read half as many.
    let (run, lanes, parts) =
        if product.format.is_quantized() { (32, lanes, 4) } else { (8, 2 * lanes, 2) };
    let parts = if capabilities.software { parts / 2 } else { parts };
    let subgroups = groups.iter().product::<u32>();
    let config = |(parts, slots): (u32, u32)| MatrixConfig {
        groups,
        sums,
        run,
        lanes,
        parts,
        slots: slots.clamp(groups[2], subgroups),
    };
    let candidates = [(parts, 4), (parts, 2), (2 * parts, 2)].map(config);
    candidates.into_iter().find(|config| config.fits(capabilities, product))
}
