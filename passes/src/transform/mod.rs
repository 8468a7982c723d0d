//! The listed passes, one a module.

pub(crate) mod barriers;
pub(crate) mod inline;
