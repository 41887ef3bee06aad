//! The relay's socket, which only this process may use.

pub(super) use self::platform::Listener;

#[cfg(unix)]
mod platform {
    use std::io;
    use std::os::unix::fs::DirBuilderExt;
    use std::path::{Path, PathBuf};

    use socket2::{Domain, SockAddr, Socket, Type};
    use tokio::net::UnixListener;

    use crate::relay::wire::Stream;

    /// Linux has names for sockets that need no file, and so no writable folder.
    const NEEDS_FILE: bool = !cfg!(target_os = "linux");
    const BACKLOG: i32 = 1024;

    pub(in crate::relay) struct Listener {
        socket: Socket,
        folder: PathBuf,
    }

    pub(in crate::relay) struct Acceptor(UnixListener);

    impl Listener {
        /// The driver makes the socket's name from the folder and the `port`.
        pub(in crate::relay) fn bind(port: u16) -> io::Result<Self> {
            let name = format!("leasehold-{:016x}", rand::random::<u64>());
            let mut folder = PathBuf::from(format!("\0{name}"));
            if NEEDS_FILE {
                folder = std::env::temp_dir().join(name);
                std::fs::DirBuilder::new().mode(0o700).create(&folder)?;
            }
            let this = Self { socket: Socket::new(Domain::UNIX, Type::STREAM, None)?, folder };
            this.socket.bind(&SockAddr::unix(this.folder.join(format!(".s.PGSQL.{port}")))?)?;
            this.socket.listen(BACKLOG)?;
            this.socket.set_nonblocking(true)?;
            Ok(this)
        }

        pub(in crate::relay) fn folder(&self) -> &Path {
            &self.folder
        }

        /// For the caller's runtime.
        pub(in crate::relay) fn acceptor(&self) -> io::Result<Acceptor> {
            UnixListener::from_std(self.socket.try_clone()?.into()).map(Acceptor)
        }
    }

    impl Drop for Listener {
        fn drop(&mut self) {
            if NEEDS_FILE {
                let _ = std::fs::remove_dir_all(&self.folder);
            }
        }
    }

    impl Acceptor {
        /// `None` for another process, which must not log in with our certificate or as our user.
        pub(in crate::relay) async fn accept(&self) -> io::Result<Option<Stream>> {
            let (peer, _) = self.0.accept().await?;
            let is_ours = match peer.peer_cred()?.pid() {
                Some(pid) => u32::try_from(pid) == Ok(std::process::id()),
                None => NEEDS_FILE,
            };
            Ok(is_ours.then(|| Box::new(peer) as Stream))
        }
    }
}

#[cfg(not(unix))]
mod platform {
    use std::io;
    use std::path::Path;

    use crate::relay::wire::Stream;

    /// There is no relay without Unix sockets.
    #[derive(Clone, Copy)]
    pub(in crate::relay) enum Listener {}

    impl Listener {
        pub(in crate::relay) fn bind(_: u16) -> io::Result<Self> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub(in crate::relay) fn folder(&self) -> &Path {
            match *self {}
        }

        pub(in crate::relay) fn acceptor(&self) -> io::Result<Self> {
            match *self {}
        }

        pub(in crate::relay) async fn accept(&self) -> io::Result<Option<Stream>> {
            match *self {}
        }
    }
}
