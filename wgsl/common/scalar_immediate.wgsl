// A number given when the dispatch was recorded.

fn $() -> u32 {
    return immediates.scalars[$_INDEX];
}
