//! The warning that a commit has stopped waiting for its synchronous standbys.

use super::wire::{Failure, Framing, Piece};

/// The field that names the server's function, which is the same in every language.
const ROUTINE: &[u8] = b"RSyncRepWaitForLSN";
/// Far more than that warning has.
const MAX_NOTICE_BYTES: usize = 4 << 10;

/// Watches the server's replies.
#[derive(Default)]
pub(super) struct Unconfirmed {
    replies: Framing,
    notice: Vec<u8>,
}

impl Unconfirmed {
    /// If the warning ends in `bytes`, puts an error in place of all that follows it, which would tell
    /// of success. The connection is then to be closed.
    pub(super) fn intercept(&mut self, bytes: &mut Vec<u8>) -> bool {
        let mut rest = &bytes[..];
        while let Some(piece) = self.replies.next(&mut rest) {
            if self.is_warning(&piece) {
                let message = "the wait for a synchronous standby was cancelled, so a failover \
                               can still undo this commit";
                bytes.truncate(bytes.len() - rest.len());
                bytes.extend(Failure::new("08007", message).encode());
                return true;
            }
        }
        false
    }

    fn is_warning(&mut self, piece: &Piece<'_>) -> bool {
        if piece.tag != b'N' {
            return false;
        }
        if piece.is_first {
            self.notice.clear();
        }
        self.notice.extend(piece.body.iter().take(MAX_NOTICE_BYTES - self.notice.len()));
        piece.is_last && self.notice.split(|byte| *byte == 0).any(|field| field == ROUTINE)
    }
}

#[cfg(test)]
mod tests {
    use super::super::wire::encode;
    use super::*;

    #[test]
    fn only_the_warning_is_found_however_it_is_cut() {
        let fields = b"SWARNUNG\0VWARNING\0C01000\0Mabgebrochen\0RSyncRepWaitForLSN\0\0";
        let others = [encode(b'D', fields), encode(b'N', b"VWARNING\0Rexec_stmt_raise\0\0")];
        let until_warning = [others.concat(), encode(b'N', fields)].concat();
        let all = [until_warning.clone(), encode(b'C', b"COMMIT\0"), encode(b'Z', b"I")].concat();
        for size in 1..=all.len() {
            let (mut watch, mut passed) = (Unconfirmed::default(), Vec::new());
            for mut piece in all.chunks(size).map(<[u8]>::to_vec) {
                let is_found = watch.intercept(&mut piece);
                passed.extend(piece);
                if is_found {
                    break;
                }
            }
            assert_eq!(passed.strip_prefix(&until_warning[..]).unwrap()[0], b'E');
        }
    }
}
