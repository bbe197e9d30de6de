// What a thread works on. A workgroup's TEAMS take DEPTH rows each, in rounds of UNROLL.
//
// Given  DEPTH, LANES, THREADS, UNROLL

const TEAMS = THREADS / LANES;
const ROWS = TEAMS * DEPTH;
const ROUND_ROWS = TEAMS * UNROLL;

struct Work {
    thread: u32,
    first_row: u32,
    first_vector: u32,
    rounds: u32,
}
