// A format with no codebook in workgroup memory has nothing to prepare.

fn $prepare(thread: u32, threads: u32) {}
