//! Moving a namespace from one store to another, by way of a file.

mod export;
mod import;
mod lines;
mod origin;
mod reading;
mod restoring;
mod settings;

pub use export::Exported;
pub use import::Imported;
pub use settings::Transfer;
