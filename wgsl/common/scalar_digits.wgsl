// A number given when the dispatch was recorded, from its digits (see src/gpu/scalar.rs).

fn $() -> u32 {
    return $_low + $_BASE * ($_middle + $_BASE * $_high);
}
