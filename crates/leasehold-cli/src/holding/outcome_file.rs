//! `--outcome-file`, which tells our exit codes from the child's.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use leasehold::{Error, Result, Token};

use super::outcome::Outcome;
use crate::{listing, output};

pub struct OutcomeFile {
    file: File,
    path: PathBuf,
}

impl OutcomeFile {
    /// Empties the file, so that an earlier outcome is never mistaken for this one.
    pub fn create(path: &Path) -> Result<Self> {
        let file = File::create(path).map_err(|error| {
            Error::invalid(format!("cannot write --outcome-file {path:?} ({error}): use another"))
        })?;
        Ok(Self { file, path: path.to_owned() })
    }

    /// The file that a command line names, though the rest of it could not be parsed.
    pub fn named_in(arguments: &[OsString]) -> Option<Self> {
        // Without `--` there is no telling our options from the child's.
        let ours = arguments.get(..arguments.iter().position(|argument| argument == "--")?)?;
        let mut ours = ours.iter().map(|word| word.as_bytes()).skip_while(|word| word != b"run");
        let path = loop {
            match ours.next()?.strip_prefix(b"--outcome-file") {
                Some([]) => break ours.next().filter(|path| !path.starts_with(b"-"))?,
                Some([b'=', path @ ..]) => break path,
                _ => {}
            }
        };
        Self::create(Path::new(OsStr::from_bytes(path))).ok()
    }

    /// A failure only warns: the exit code still has to tell what became of the child.
    pub fn write(mut self, outcome: &Outcome, token: Option<Token>) {
        if let Err(error) = self.file.write_all(listing::json(&outcome.to_json(token)).as_bytes()) {
            output::fail(format_args!("cannot write --outcome-file {:?}: {error}", self.path));
        }
    }
}
