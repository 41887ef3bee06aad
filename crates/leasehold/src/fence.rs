//! One acquisition as stores see it, and its text form.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result, quoted};
use crate::name::{Name, Namespace};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The generation of one acquisition. It rises per name, and stays below 2^53 so that SQL, Lua and
/// JSON keep it exact. With serde it is a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Token(u64);

impl Token {
    pub(crate) const MIN: Self = Self(1);

    /// The highest token, 2^53 - 1.
    pub const MAX: Self = Self((1 << 53) - 1);

    /// Wraps a number.
    ///
    /// # Errors
    /// `Invalid` if it is zero or above [`Token::MAX`].
    pub fn new(value: u64) -> Result<Self> {
        if (1..=Self::MAX.0).contains(&value) {
            Ok(Self(value))
        } else {
            Err(bad_token(&value.to_string()))
        }
    }

    /// For adapters: reads back what [`Token::get`] gave.
    ///
    /// # Errors
    /// `Incompatible` if it is out of range.
    pub fn from_stored(value: u64) -> Result<Self> {
        Self::new(value).map_err(|_| Error::unreadable(format!("the stored token {value}")))
    }

    /// The number.
    pub const fn get(self) -> u64 {
        self.0
    }
}

fn bad_token(text: &str) -> Error {
    Error::invalid(format!(
        "{} is not a token: use a whole number from 1 to {}",
        quoted(text),
        Token::MAX
    ))
}

impl FromStr for Token {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let plain = !text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit());
        Self::new(text.parse().ok().filter(|_| plain).ok_or_else(|| bad_token(text))?)
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A number that is new for each acquisition: random, apart from the time when it was made. As text: 32 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Owner(u128);

const DATED_TAG: u128 = 0x2d17;

impl Owner {
    /// A new owner.
    pub fn random() -> Self {
        Self(crate::random::random())
    }

    /// A new owner that tells its age: 72 random bits, 42 of milliseconds since 1970, and a tag.
    pub(crate) fn dated() -> Self {
        if crate::random::is_seeded() {
            return Self::random();
        }
        let now_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
        Self(Self::random().0 >> 56 << 56 | (now_ms % (1 << 42)) << 14 | DATED_TAG)
    }

    /// By this host's clock. `None` for an owner that is all random, as those of 0.1.0 are.
    pub(crate) fn age(self) -> Option<Duration> {
        let made_ms = (self.0 % (1 << 14) == DATED_TAG).then_some((self.0 >> 14) % (1 << 42))?;
        // From the end of that millisecond, so that it is never too long.
        let made_at = SystemTime::UNIX_EPOCH + Duration::from_millis(made_ms as u64 + 1);
        Some(made_at.elapsed().unwrap_or_default())
    }

    /// A new owner with the same first 40 bits, which ties a permit's slot to its membership.
    pub(crate) fn new_kin(self) -> Self {
        Self((self.0 >> 88 << 88) | (Self::dated().0 % (1 << 88)))
    }

    pub(crate) fn is_kin(self, other: Self) -> bool {
        self.0 >> 88 == other.0 >> 88
    }

    pub(crate) fn from_bits(bits: u128) -> Self {
        Self(bits)
    }

    pub(crate) fn to_bits(self) -> u128 {
        self.0
    }
}

impl FromStr for Owner {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let plain = text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        u128::from_str_radix(text, 16).ok().filter(|_| plain).map(Self).ok_or_else(|| {
            Error::invalid(format!("{} is not an owner: use 32 hexadecimal digits", quoted(text)))
        })
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl fmt::Debug for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Whether a lock is held alone or beside other readers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mode {
    /// Alone; may read and write.
    Writer,
    /// Beside other readers; may only read.
    Reader,
}

impl Mode {
    /// `w` or `r`, as in a fence's text.
    pub fn letter(self) -> &'static str {
        match self {
            Self::Writer => "w",
            Self::Reader => "r",
        }
    }

    /// The reverse of [`Mode::letter`].
    pub fn from_letter(letter: &str) -> Option<Self> {
        [Self::Writer, Self::Reader].into_iter().find(|mode| mode.letter() == letter)
    }
}

/// One acquisition, as stores see it. It is not a credential: anyone can write one down.
///
/// As text it is `v1:MODE:TOKEN:OWNER:NAMESPACE:NAME`, the last two percent-encoded, so that it is
/// safe in headers, environment variables and SQL literals. With serde it is that text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fence {
    namespace: Namespace,
    name: Name,
    mode: Mode,
    token: Token,
    owner: Owner,
}

impl Fence {
    /// Puts a fence together. Holders get theirs from [`Guard::fence`](crate::Guard::fence).
    pub fn new(namespace: Namespace, name: Name, mode: Mode, token: Token, owner: Owner) -> Self {
        Self { namespace, name, mode, token, owner }
    }

    /// The namespace of the lock.
    pub fn namespace(&self) -> &Namespace {
        &self.namespace
    }

    /// The name of the lock.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// Whether this is a writer's or a reader's fence.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The generation of this acquisition.
    pub fn token(&self) -> Token {
        self.token
    }

    /// Tells apart two acquisitions that a faulty backend gave one token.
    pub fn owner(&self) -> Owner {
        self.owner
    }

    /// The error with which a store refuses this fence. `highest` is the highest token that the
    /// store knows for the name, or 0 if it knows none.
    pub fn refused(&self, highest: u64) -> Error {
        let to_beat = Token::new(highest).ok();
        let reason = match to_beat {
            Some(token) if token >= self.token => format!("it has seen token {token}"),
            _ => "this fence has not been claimed there".to_owned(),
        };
        let message =
            format!("the store refused token {} for {:?}: {reason}", self.token, self.name);
        Error::new(ErrorKind::Fenced, message).with_token_to_beat(to_beat)
    }

    /// Passes a writer's fence.
    ///
    /// # Errors
    /// `Invalid` for a reader's.
    pub fn require_writer(&self) -> Result<()> {
        match self.mode {
            Mode::Writer => Ok(()),
            Mode::Reader => Err(Error::invalid(format!(
                "{:?} is held as a reader, which cannot write: take the lock exclusively",
                self.name
            ))),
        }
    }

    fn parse(text: &str) -> Result<Self> {
        let fields: Vec<&str> = text.splitn(7, ':').collect();
        let ["v1", mode, token, owner, namespace, name] = fields[..] else {
            return Err(Error::invalid("expected v1:MODE:TOKEN:OWNER:NAMESPACE:NAME"));
        };
        let mode = Mode::from_letter(mode)
            .ok_or_else(|| Error::invalid(format!("the mode {} is not w or r", quoted(mode))))?;
        let namespace = Namespace::new(&decode(namespace)?)?;
        let name = Name::with_any_part(&decode(name)?)?;
        Ok(Self::new(namespace, name, mode, token.parse()?, owner.parse()?))
    }
}

/// Accepts only what [`Fence`]'s `Display` writes, so that every parser agrees on the name.
fn decode(field: &str) -> Result<String> {
    let decoded = percent_decode_str(field).decode_utf8().ok();
    let canonical = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
    match decoded {
        Some(text) if canonical(&text).eq_ignore_ascii_case(field) => Ok(text.into_owned()),
        _ => Err(Error::invalid(format!(
            "{} must be UTF-8 with all but letters, digits and -._~ percent-encoded",
            quoted(field)
        ))),
    }
}

impl FromStr for Fence {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text).map_err(|error| {
            error.recast(ErrorKind::Invalid, &format!("{} is not a fence", quoted(text)))
        })
    }
}

impl fmt::Display for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = utf8_percent_encode(self.namespace.as_str(), ESCAPED);
        let name = utf8_percent_encode(self.name.as_str(), ESCAPED);
        write!(f, "v1:{}:{}:{}:{namespace}:{name}", self.mode.letter(), self.token, self.owner)
    }
}
