//! Typed values as they are stored.

use std::collections::BTreeMap;
use std::fmt;
use std::fmt::Write;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::error::{Error, ErrorKind, Result};

/// As deep as serde_json reads.
const MAX_CANONICAL_DEPTH: usize = 128;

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

fn to_text<T: Serialize + ?Sized>(value: &T) -> Result<Box<RawValue>> {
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

/// A SHA-256 that is the same for inputs with the same meaning.
pub(super) fn digest<T: Serialize + ?Sized>(input: &T) -> Result<String> {
    let canonical = match serde_json::to_value(input) {
        Ok(value) => canonical_value(value)?,
        // A `Value` holds no integer beyond 64 bits and no lone surrogate. Stored digests of all
        // other inputs depend on going through one.
        Err(_) => canonical_text(&Json::new(input)?.0, MAX_CANONICAL_DEPTH)?,
    };
    Ok(Sha256::digest(canonical.get()).iter().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    }))
}

fn canonical_value(mut value: Value) -> Result<Box<RawValue>> {
    value.sort_all_objects();
    drop_zero_fractions(&mut value);
    to_text(&value)
}

/// Like [`canonical_value`], but keeps as it is whatever a `Value` would refuse or round.
fn canonical_text(json: &RawValue, depth: usize) -> Result<Box<RawValue>> {
    let (text, Some(depth)) = (json.get(), depth.checked_sub(1)) else {
        return Ok(json.to_owned());
    };
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) {
        let items = items.into_iter().map(|item| canonical_text(item, depth));
        return to_text(&items.collect::<Result<Vec<_>>>()?);
    }
    if let Ok(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(text) {
        let fields =
            fields.into_iter().map(|(key, value)| Ok((key, canonical_text(value, depth)?)));
        return to_text(&fields.collect::<Result<BTreeMap<_, _>>>()?);
    }
    let is_integer = text.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit());
    match serde_json::from_str(text) {
        Ok(value) if !is_integer => canonical_value(value),
        _ => Ok(json.to_owned()),
    }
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
