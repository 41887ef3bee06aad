//! A SHA-256 that is the same for inputs with the same meaning.
//!
//! It is that of the input as a [`Value`], with sorted keys and without fractions of zero. Stored
//! digests depend on this form. A `Value` can take 32 times the input's memory, so none is built.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{CompactFormatter, Formatter};
use serde_json::value::RawValue;
use serde_json::{Serializer, Value};
use sha2::{Digest, Sha256};

use super::json::to_text;
use crate::error::Result;

/// As deep as serde_json reads.
const MAX_CANONICAL_DEPTH: usize = 128;

pub(super) fn digest<T: Serialize + ?Sized>(input: &T) -> Result<String> {
    let canonical = Canonical::default();
    let hash = match input.serialize(&mut Serializer::with_formatter(&canonical, &canonical)) {
        Ok(()) => canonical.0.into_inner().hash.finalize(),
        // A `Value` holds no integer beyond 64 bits and no lone surrogate.
        Err(_) => Sha256::digest(canonical_text(&to_text(input)?, MAX_CANONICAL_DEPTH)?.get()),
    };
    Ok(hash.iter().fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    }))
}

/// Both the formatter of a serializer and its output.
#[derive(Default)]
struct Canonical(RefCell<Output>);

#[derive(Default)]
struct Output {
    hash: Sha256,
    /// The objects that are open, whose text has to wait until it can be sorted.
    objects: Vec<Object>,
}

#[derive(Default)]
struct Object {
    /// The text of each, with its key.
    members: BTreeMap<String, Vec<u8>>,
    text: Vec<u8>,
    /// `None` until the key of the member in `text` is complete.
    key: Option<String>,
}

impl Canonical {
    fn in_object<T>(&self, work: impl FnOnce(&mut Object) -> T) -> Option<T> {
        self.0.borrow_mut().objects.last_mut().map(work)
    }

    /// Writes a number as a `Value` has it. As a key it is text, and stays `as_written`.
    fn number(
        mut self: &Self,
        number: impl Serialize,
        as_written: impl FnOnce(&mut &Self) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.in_object(|object| object.key.is_none()) == Some(true) {
            return as_written(&mut self);
        }
        self.value(serde_json::to_value(number)?)
    }

    fn value(&self, value: Value) -> io::Result<()> {
        Ok(serde_json::to_writer(self, &canonical_value(value))?)
    }
}

impl Write for &Canonical {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Output { hash, objects } = &mut *self.0.borrow_mut();
        match objects.last_mut() {
            Some(object) => object.text.extend_from_slice(bytes),
            None => hash.update(bytes),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

macro_rules! numbers {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<W: ?Sized + Write>(&mut self, _: &mut W, number: $type) -> io::Result<()> {
            self.number(number, |output| CompactFormatter.$method(output, number))
        }
    )*};
}

impl Formatter for &Canonical {
    numbers!(write_f32: f32, write_f64: f64, write_i128: i128, write_u128: u128);

    fn write_number_str<W: ?Sized + Write>(&mut self, _: &mut W, number: &str) -> io::Result<()> {
        self.value(serde_json::from_str(number)?)
    }

    fn write_raw_fragment<W: ?Sized + Write>(&mut self, _: &mut W, json: &str) -> io::Result<()> {
        self.value(serde_json::from_str(json)?)
    }

    fn begin_object<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        self.0.borrow_mut().objects.push(Object::default());
        Ok(())
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, _: &mut W, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn end_object_key<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        let read_key = |object: &mut Object| {
            object.key = Some(serde_json::from_slice(&object.text)?);
            Ok(())
        };
        self.in_object(read_key).unwrap_or(Ok(()))
    }

    fn end_object_value<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        self.in_object(|Object { members, text, key }| {
            members.insert(key.take().unwrap_or_default(), std::mem::take(text))
        });
        Ok(())
    }

    fn end_object<W: ?Sized + Write>(&mut self, output: &mut W) -> io::Result<()> {
        let object = self.0.borrow_mut().objects.pop().unwrap_or_default();
        output.write_all(b"{")?;
        for (place, member) in object.members.into_values().enumerate() {
            output.write_all(if place == 0 { b"" } else { b"," })?;
            output.write_all(&member)?;
        }
        output.write_all(b"}")
    }
}

fn canonical_value(mut value: Value) -> Value {
    value.sort_all_objects();
    drop_zero_fractions(&mut value);
    value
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
        Ok(value) if !is_integer => to_text(&canonical_value(value)),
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde::Serializer;

    use super::*;

    #[derive(Clone, Debug, Serialize)]
    enum Input {
        Unit,
        Single(f32),
        Double(f64),
        Wide(i128, u128),
        Text(String),
        Fields {
            z: Box<Input>,
            a: Option<char>,
        },
        Raw(Box<RawValue>),
        #[serde(serialize_with = "as_map")]
        TextKeys(Vec<(String, Input)>),
        #[serde(serialize_with = "as_map")]
        FloatKeys(Vec<(f32, Input)>),
        #[serde(serialize_with = "as_map")]
        WideKeys(Vec<(i128, Input)>),
        #[serde(untagged)]
        List(Vec<Input>),
    }

    fn as_map<K: Serialize, S: Serializer>(pairs: &[(K, Input)], to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(pairs.iter().map(|(key, value)| (key, value)))
    }

    fn inputs() -> impl Strategy<Value = Input> {
        use proptest::collection::vec;
        let text = || "[aZ\"\\\\\n\u{1}é\u{ffff}😀 !]{0,2}";
        let raw = |text: &str| Just(Input::Raw(RawValue::from_string(text.to_owned()).unwrap()));
        let single = || prop_oneof![any::<f32>(), any::<i8>().prop_map(f32::from)];
        let leaf = prop_oneof![
            Just(Input::Unit),
            single().prop_map(Input::Single),
            proptest::num::f64::ANY.prop_map(Input::Double),
            any::<i64>().prop_map(|whole| Input::Double((whole >> (whole & 15)) as f64)),
            any::<(i64, u64)>().prop_map(|(low, high)| Input::Wide(low.into(), high.into())),
            text().prop_map(Input::Text),
            raw(r#"{ "b": 1.0, "a": ["\u0041", 1e2, 123456789012345678901234567890] }"#),
        ];
        leaf.prop_recursive(4, 40, 4, move |inner| {
            prop_oneof![
                vec(inner.clone(), 0..4).prop_map(Input::List),
                vec((text(), inner.clone()), 0..4).prop_map(Input::TextKeys),
                vec((single(), inner.clone()), 0..4).prop_map(Input::FloatKeys),
                vec((any::<i128>(), inner.clone()), 0..4).prop_map(Input::WideKeys),
                (inner, any::<Option<char>>()).prop_map(|(z, a)| Input::Fields { z: z.into(), a }),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_is_the_digest_of_the_value(input in inputs()) {
            let value = canonical_value(serde_json::to_value(&input).unwrap());
            let hash = Sha256::digest(value.to_string());
            let expected = String::from_iter(hash.iter().map(|byte| format!("{byte:02x}")));
            prop_assert_eq!(digest(&input).unwrap(), expected);
        }
    }
}
