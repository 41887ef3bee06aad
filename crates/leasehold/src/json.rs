//! Typed values as JSON, with errors that quote none of them.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, ErrorKind, Result};
use crate::finite::Finite;

pub(crate) fn unserializable(error: serde_json::Error) -> Error {
    Error::invalid(format!("the value cannot be written as JSON: {error}"))
}

pub(crate) fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(unserializable)
}

pub(crate) fn encode_finite<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    value.serialize(Finite).map_err(unserializable).and_then(|()| encode(value))
}

/// serde's own message may quote the value, so it goes in the source alone.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|error| {
        let message = format!(
            "a stored value is not a {} (column {}); it is kept, so make the type read it",
            std::any::type_name::<T>(),
            error.column()
        );
        Error::new(ErrorKind::Incompatible, message).with_source(error)
    })
}

/// A value that cannot be read back would fail every later update.
pub(crate) fn encode_readable<T: Serialize + DeserializeOwned>(value: &T) -> Result<Vec<u8>> {
    let bytes = encode(value)?;
    decode::<T>(&bytes).map(|_| bytes).map_err(|error| {
        let message = format!(
            "the new value would not read back from JSON as a {}; is a number infinite or NaN?",
            std::any::type_name::<T>()
        );
        Error::invalid(message).with_source(error)
    })
}
