//! The search against a model of a GPU.
