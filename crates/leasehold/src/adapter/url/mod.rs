//! The one reader of URLs. Each adapter judges its own scheme and options.

mod guess;
mod parts;
mod pasted;
mod separators;
mod server;
mod shown;

pub use self::parts::UrlParts;
pub use self::pasted::pasted_url;
pub use self::server::{ServerUrl, TlsFiles};
pub use self::shown::{bad_url, redact};
