//! Names, tokens and fences.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::str::FromStr;

use leasehold::{Error, Fence, Mode, Name, Namespace, Owner, Result, Token};

use crate::exactly;

mod fence {
    use super::*;

    fn traits(
        this: Fence,
    ) -> impl Clone
    + Debug
    + PartialEq
    + Eq
    + Hash
    + FromStr<Err = Error>
    + Display
    + Send
    + Sync
    + Unpin
    + UnwindSafe
    + RefUnwindSafe {
        this
    }

    fn new(namespace: Namespace, name: Name, mode: Mode, token: Token, owner: Owner) -> Fence {
        Fence::new(namespace, name, mode, token, owner)
    }

    fn namespace(this: &Fence) -> &Namespace {
        exactly::<&Namespace>(Fence::namespace(this))
    }

    fn name(this: &Fence) -> &Name {
        exactly::<&Name>(Fence::name(this))
    }

    fn mode(this: &Fence) -> Mode {
        Fence::mode(this)
    }

    fn token(this: &Fence) -> Token {
        Fence::token(this)
    }

    fn owner(this: &Fence) -> Owner {
        Fence::owner(this)
    }

    fn refused(this: &Fence, highest: u64) -> Error {
        Fence::refused(this, highest)
    }

    fn require_writer(this: &Fence) -> Result<()> {
        Fence::require_writer(this)
    }
}

mod mode {
    use super::*;

    fn variants(this: Mode) {
        match this {
            Mode::Writer => {}
            Mode::Reader => {}
            _ => {}
        }
    }

    fn traits(
        this: Mode,
    ) -> impl Clone
    + Copy
    + Debug
    + PartialEq
    + Eq
    + Hash
    + Send
    + Sync
    + Unpin
    + UnwindSafe
    + RefUnwindSafe {
        this
    }

    fn letter(this: Mode) -> &'static str {
        exactly::<&'static str>(Mode::letter(this))
    }

    fn from_letter(letter: &str) -> Option<Mode> {
        Mode::from_letter(letter)
    }
}

mod owner {
    use super::*;

    fn traits(
        this: Owner,
    ) -> impl Clone
    + Copy
    + PartialEq
    + Eq
    + Hash
    + PartialOrd
    + Ord
    + FromStr<Err = Error>
    + Display
    + Debug
    + Send
    + Sync
    + Unpin
    + UnwindSafe
    + RefUnwindSafe {
        this
    }

    fn random() -> Owner {
        Owner::random()
    }
}

mod token {
    use super::*;

    fn traits(
        this: Token,
    ) -> impl Clone
    + Copy
    + Debug
    + PartialEq
    + Eq
    + Hash
    + PartialOrd
    + Ord
    + FromStr<Err = Error>
    + Display
    + Send
    + Sync
    + Unpin
    + UnwindSafe
    + RefUnwindSafe {
        this
    }

    const MAX: Token = Token::MAX;

    fn new(value: u64) -> Result<Token> {
        Token::new(value)
    }

    fn from_stored(value: u64) -> Result<Token> {
        Token::from_stored(value)
    }

    fn get(this: Token) -> u64 {
        Token::get(this)
    }
}

mod name {
    use super::*;

    fn traits(
        this: Name,
    ) -> impl Clone
    + PartialEq
    + Eq
    + Hash
    + PartialOrd
    + Ord
    + Display
    + Debug
    + Send
    + Sync
    + Unpin
    + UnwindSafe
    + RefUnwindSafe {
        this
    }

    fn new(text: &str) -> Result<Name> {
        Name::new(text)
    }

    fn from_stored(text: &str) -> Result<Name> {
        Name::from_stored(text)
    }

    fn as_str(this: &Name) -> &str {
        exactly::<&str>(Name::as_str(this))
    }

    fn base(this: &Name) -> &str {
        exactly::<&str>(Name::base(this))
    }
}

mod namespace {
    use super::*;

    fn traits(
        this: Namespace,
    ) -> impl Clone
    + Debug
    + PartialEq
    + Eq
    + Hash
    + PartialOrd
    + Ord
    + Default
    + Display
    + Send
    + Sync
    + Unpin
    + UnwindSafe
    + RefUnwindSafe {
        this
    }

    fn new(text: &str) -> Result<Namespace> {
        Namespace::new(text)
    }

    fn as_str(this: &Namespace) -> &str {
        exactly::<&str>(Namespace::as_str(this))
    }

    fn key_prefix(this: &Namespace) -> String {
        Namespace::key_prefix(this)
    }
}
