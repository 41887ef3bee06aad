//! Finds numbers that are infinite or NaN, which serde_json would write as `null` without a word.

use serde::ser::{self, Error as _, Serialize, Serializer};
use serde_json::Error;

/// Writes nothing, and fails at such a number.
#[derive(Clone, Copy)]
pub(crate) struct Finite;

macro_rules! accept {
    ($gives:ty = $value:expr; $($method:ident($($argument:ty),*))*) => {$(
        fn $method(self $(, _: $argument)*) -> Result<$gives, Error> {
            Ok($value)
        }
    )*};
}

macro_rules! look_into {
    ($($method:ident($($argument:ty),*))*) => {$(
        fn $method<T: Serialize + ?Sized>(self, $(_: $argument,)* value: &T) -> Result<(), Error> {
            value.serialize(self)
        }
    )*};
}

macro_rules! look_into_each {
    ($($kind:ident: $($method:ident($($argument:ty),*))*;)*) => {$(
        impl ser::$kind for Finite {
            type Ok = ();
            type Error = Error;

            $(fn $method<T>(&mut self, $(_: $argument,)* value: &T) -> Result<(), Error>
            where
                T: Serialize + ?Sized,
            {
                value.serialize(*self)
            })*

            fn end(self) -> Result<(), Error> {
                Ok(())
            }
        }
    )*};
}

type Label = &'static str;

impl Serializer for Finite {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, number: f32) -> Result<(), Error> {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Result<(), Error> {
        number.is_finite().then_some(()).ok_or_else(|| Error::custom("a number is infinite or NaN"))
    }

    accept! { () = ();
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_none() serialize_unit() serialize_unit_struct(Label)
        serialize_unit_variant(Label, u32, Label)
    }

    accept! { Self = Self;
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_tuple_struct(Label, usize) serialize_tuple_variant(Label, u32, Label, usize)
        serialize_struct(Label, usize) serialize_struct_variant(Label, u32, Label, usize)
    }

    look_into! {
        serialize_some() serialize_newtype_struct(Label) serialize_newtype_variant(Label, u32, Label)
    }
}

look_into_each! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key() serialize_value();
    SerializeStruct: serialize_field(Label);
    SerializeStructVariant: serialize_field(Label);
}
