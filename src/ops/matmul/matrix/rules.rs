//! The matrix kernel's default configurations.

use super::MatrixConfig;
use crate::Capabilities;
use crate::ops::product::Product;

/// With fewer tokens than this, matvec is the quicker.
pub(in crate::ops::matmul) const FEWEST_TOKENS: u32 = 5;

/// The groups and the sums of each tile, from the smallest. With matrices of 16, their rows by tokens
/// are 32 x 16, 64 x 32, 64 x 64 and 128 x 128.
const TILES: [([u32; 3], [u32; 2]); 4] =
    [([1, 1, 4], [2, 1]), ([4, 1, 2], [1, 2]), ([2, 2, 2], [2, 2]), ([4, 2, 1], [2, 4])];
/// A software driver takes seconds to compile each matrix of sums.
const SOFTWARE_TILES: [([u32; 3], [u32; 2]); 2] = [([1, 1, 2], [1, 1]), ([2, 2, 1], [1, 2])];

/// A configuration for each range of token counts, after the most that it takes. There are none if the
/// rows are no whole runs, or if the device has too little workgroup memory.
pub(in crate::ops::matmul) fn stages(
    capabilities: &Capabilities,
    product: &Product,
) -> Option<Vec<(u32, MatrixConfig)>> {
    let tiles = if capabilities.software { &SOFTWARE_TILES[..] } else { &TILES };
    let configs = Vec::from_iter(
        tiles.iter().map_while(|&(groups, sums)| config(capabilities, product, groups, sums)),
    );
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
    groups: [u32; 3],
    sums: [u32; 2],
) -> Option<MatrixConfig> {
    // A step is 256 quantized weights of each row, which is a block of most formats. A part is 64.
    let (run, parts) = if product.format.is_quantized() { (32, 4) } else { (8, 1) };
    let (lanes, parts) = if capabilities.software { (4, parts.min(2)) } else { (8, parts) };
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
