// Products one element at a time, for rows of a plain format that are no whole number of quads.
// A run is one element.

alias Input = f32;

fn read_input(first: u32, run: u32) -> Input {
    return x[first + run];
}

fn product(row: u32, run: u32, input: Input) -> f32 {
    return single_element(row, run) * input;
}
