//! Lends the terminal to the child's group. Only one group at a time can read it.

use std::fs::File;
use std::io::{IsTerminal, stdin, stdout};

use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};

use crate::output::even_in_background;

/// The controlling terminal. Without one, no group has it.
pub(super) struct Terminal(Option<File>);

impl Terminal {
    pub(super) fn open() -> Self {
        Self(File::open("/dev/tty").ok())
    }

    pub(super) fn exists(&self) -> bool {
        self.0.is_some()
    }

    /// The terminal, if the child should have it from its start. In a pipeline, our neighbours may
    /// need it, so there the child gets it only when it tries to use it.
    pub(super) fn to_lend_at_once(&self) -> Option<File> {
        let alone = stdin().is_terminal() && stdout().is_terminal();
        self.0.as_ref().filter(|_| alone && self.is_ours())?.try_clone().ok()
    }

    pub(super) fn is_ours(&self) -> bool {
        self.is_with(getpgrp())
    }

    pub(super) fn is_with(&self, group: Pid) -> bool {
        self.foreground() == Some(group)
    }

    pub(super) fn foreground(&self) -> Option<Pid> {
        tcgetpgrp(self.0.as_ref()?).ok()
    }

    /// Tells whether `group` has it now. It is not ours to lend while we are a background job.
    pub(super) fn lend(&self, group: Pid) -> bool {
        if self.is_ours() {
            self.give(group);
        }
        self.is_with(group)
    }

    /// Tells whether `group` had it.
    pub(super) fn take_from(&self, group: Pid) -> bool {
        let had_it = self.is_with(group);
        if had_it {
            self.take();
        }
        had_it
    }

    pub(super) fn take(&self) {
        self.give(getpgrp());
    }

    fn give(&self, group: Pid) {
        if let Some(terminal) = &self.0 {
            let _ = even_in_background(|| tcsetpgrp(terminal, group));
        }
    }
}
