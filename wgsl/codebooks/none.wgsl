// A format without a codebook has nothing to prepare.

fn $prepare(thread: u32, threads: u32) {}
