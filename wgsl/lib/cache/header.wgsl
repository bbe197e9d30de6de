// The start of the tables, which every kernel of the cache reads.
//
// Steps are numbered as they are recorded. A dispatch carries the low bits of that number, its tag.
//
// Given  PLACES, MAX_TAG

// The highest number of a step that has begun.
const CLOCK = 0u;
// The tag of the step that began last, whose places the tables hold.
const CURRENT = 1u;
// Whether edits are CLOSED, OPEN or CLEARING.
const EDITS = 2u;
// How that step stands to those before it: LATE, AFTER_GAP, IN_TURN or AFRESH.
const STANDING = 3u;
// Whether it refuses any sequence, and whether the step before it did.
const REFUSES = 4u;
const REFUSED = 5u;

// From word PLACES on comes each new token's place: the row that its first KV head goes to.
// This is the place of a token that is not stored,
const NOWHERE = 0xffffffffu;
// and this bit marks a row that is to be filled with NaN.
const VOID = 0x80000000u;
