//! Saves the report under `--report`, whole or not at all.

use std::io::Write;
use std::path::Path;

use leasehold::{Error, Result};
use tempfile::NamedTempFile;

/// A temporary file that can be renamed to `path`.
pub fn draft_beside(path: &Path) -> Result<NamedTempFile> {
    use std::os::unix::fs::PermissionsExt;
    if path.exists() && !path.is_file() {
        return Err(cannot_save(path, "it is not a regular file"));
    }
    let folder = path.parent().ok_or_else(|| cannot_save(path, "it names no file"))?;
    let draft =
        tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder);
    draft.map_err(|error| cannot_save(path, error.kind()))
}

pub fn save(path: &Path, page: &str) -> Result<()> {
    let mut draft = draft_beside(path)?;
    draft.write_all(page.as_bytes()).map_err(|error| cannot_save(path, error))?;
    draft.persist(path).map(drop).map_err(|error| cannot_save(path, error))
}

fn cannot_save(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!(
        "cannot write the report {path:?} ({cause}): give --report another file"
    ))
}
