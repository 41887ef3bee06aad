//! Typed values as they are stored.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::error::{Error, ErrorKind, Result};

/// A stored input or result, as JSON. It keeps the text, so passing it on loses no digit.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(Box<RawValue>);

impl Json {
    pub(super) fn new<T: Serialize + ?Sized>(value: &T) -> Result<Self> {
        to_text(value).map(Self)
    }

    pub(super) fn null() -> Self {
        Self(RawValue::NULL.to_owned())
    }

    pub(super) fn into_bytes(self) -> Vec<u8> {
        Box::<str>::from(self.0).into_string().into_bytes()
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// The value as a `T`.
    ///
    /// # Errors
    /// `Incompatible` if it is not one, as after a change to the type. What is stored stays as it is.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        decode(self.as_str().as_bytes())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

pub(super) fn to_text<T: Serialize + ?Sized>(value: &T) -> Result<Box<RawValue>> {
    serde_json::value::to_raw_value(value).map_err(unserializable)
}

fn unserializable(error: serde_json::Error) -> Error {
    Error::invalid(format!("the value cannot be written as JSON: {error}"))
}

pub(super) fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    Json::new(value).map(Json::into_bytes)
}

/// serde's own message may quote the value, so it goes in the source alone.
pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|error| {
        let message = format!(
            "a stored value is not a {} (column {}); it is kept, so make the type read it",
            std::any::type_name::<T>(),
            error.column()
        );
        Error::new(ErrorKind::Incompatible, message).with_source(error)
    })
}
