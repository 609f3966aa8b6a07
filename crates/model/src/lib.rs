//! Provider wire formats, errors and cost.
