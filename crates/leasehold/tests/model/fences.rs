//! Real fences for the few grants of a model, so that it can apply the real `Mark` rules.

use std::sync::LazyLock;

use leasehold::{Fence, Mode, Name, Namespace, Owner, Token};

/// Each grant has an owner of its own.
pub const GRANTS: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Grant {
    pub token: u8,
    pub owner: u8,
}

/// Made once, since parsing names would take most of the search's time.
struct Fences(Vec<Vec<Fence>>);

impl Fences {
    fn new(mode: Mode) -> Self {
        let fence = |token: u8, owner: u8| {
            let (name, token) = (Name::new("job").unwrap(), Token::new(token.into()).unwrap());
            let owner: Owner = format!("{owner:032x}").parse().unwrap();
            Fence::new(Namespace::default(), name, mode, token, owner)
        };
        let with_token = |token| (0..GRANTS).map(|owner| fence(token, owner)).collect();
        Self((1..=GRANTS).map(with_token).collect())
    }

    fn of(&self, grant: Grant) -> &Fence {
        &self.0[usize::from(grant.token - 1)][usize::from(grant.owner)]
    }
}

impl Grant {
    pub fn writer(self) -> &'static Fence {
        static FENCES: LazyLock<Fences> = LazyLock::new(|| Fences::new(Mode::Writer));
        FENCES.of(self)
    }

    pub fn reader(self) -> &'static Fence {
        static FENCES: LazyLock<Fences> = LazyLock::new(|| Fences::new(Mode::Reader));
        FENCES.of(self)
    }
}
