//! Typed values as they are stored.

use std::fmt;
use std::fmt::Write;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::error::{Error, ErrorKind, Result};

/// A stored input or result, as JSON.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(Box<RawValue>);

impl Json {
    pub(super) fn new<T: Serialize + ?Sized>(value: &T) -> Result<Self> {
        serde_json::value::to_raw_value(value).map(Self).map_err(unserializable)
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

/// A SHA-256 that is the same for inputs with the same meaning.
pub(super) fn digest<T: Serialize + ?Sized>(input: &T) -> Result<String> {
    let mut value = serde_json::to_value(input).map_err(unserializable)?;
    value.sort_all_objects();
    drop_zero_fractions(&mut value);
    Ok(Sha256::digest(encode(&value)?).iter().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    }))
}

fn drop_zero_fractions(value: &mut Value) {
    const EXACT: f64 = (1u64 << 53) as f64;
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_zero_fractions),
        Value::Object(fields) => fields.values_mut().for_each(drop_zero_fractions),
        _ => {
            if let Some(whole) =
                value.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < EXACT)
            {
                *value = Value::from(whole as i64);
            }
        }
    }
}
