// The start of the tables, which every kernel of the cache reads.
//
// Steps are numbered as they are recorded. A dispatch carries the low bits of that number, its tag.
// The current step is the highest that has begun. No other step's dispatches do anything.
//
// Given  LAYERS, PLACES

// The current step's tag, which attention reads too, and its number.
const CURRENT = 0u;
const CLOCK = 1u;
// The layers that it has yet to append to, and its tokens in all.
const OWED = 2u;
const PLACED = 3u;
// The number of the step before it, and that one's tokens in all, or 0 if it lacks a layer.
const PREVIOUS = 4u;
const COMPLETED = 5u;
// Whether edits are CLOSED, OPEN or CLEARING.
const EDITS = 6u;
// How the step that began last stands to those before it: LATE, AFTER_GAP, IN_TURN or AFRESH.
const STANDING = 7u;

// From word LAYERS on, each layer has the tag of the last step that appended to it.
// From word PLACES on comes each new token's place: the row that its first KV head goes to.
// This is the place of a token that is not stored.
const NOWHERE = 0xffffffffu;
