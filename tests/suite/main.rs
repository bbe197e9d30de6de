//! The whole test suite, as one executable so that it links once.
