//! The headers that clients and servers share.

use http::HeaderName;

/// The request header, or gRPC metadata key, that carries a fence as text.
pub const FENCE: HeaderName = HeaderName::from_static("leasehold-fence");

/// The response header, or gRPC metadata key, that only the answer to a stale fence has: the token
/// that the next claim must exceed, or 0 if the store knows none.
pub const TOKEN_TO_BEAT: HeaderName = HeaderName::from_static("leasehold-token-to-beat");
