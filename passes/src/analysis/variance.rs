//! How each value varies across work-items.
