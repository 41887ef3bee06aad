//! A directory with its own backend, store and home, and the processes that run in it.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_leasehold");
pub const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn url(&self, file: &str) -> String {
        format!("sqlite:{}", self.path(file).display())
    }

    pub fn is_empty(&self) -> bool {
        self.0.path().read_dir().unwrap().next().is_none()
    }

    pub fn command(&self, program: &str) -> Command {
        let binaries = Path::new(BINARY).parent().unwrap().display();
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).stdin(Stdio::null()).env_clear().envs([
            ("PATH", format!("{binaries}:/usr/bin:/bin")),
            ("HOME", self.0.path().display().to_string()),
            ("LEASEHOLD_BACKEND", self.url("leases.db")),
            ("LEASEHOLD_STORE", self.url("data.db")),
        ]);
        reset_signals(&mut command);
        command
    }

    /// Runs a shell script to its end.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Finished {
        Finished(self.command("sh").args(["-c", script]).output().unwrap())
    }

    /// Starts `leasehold run job OPTIONS -- sh -c SCRIPT`. The script's stdin stays open and empty.
    pub fn start(&self, options: &str, script: &str) -> Running {
        Running::start(&mut self.around(&format!("run job {options}"), script))
    }

    /// Like [`Sandbox::start`], with `task run`.
    pub fn start_task(&self, options: &str, script: &str) -> Running {
        Running::start(&mut self.around(&format!("task run job {options}"), script))
    }

    /// Runs a shell script to its end, as the task `job`.
    pub fn task(&self, script: &str) -> Finished {
        Finished(self.around("task run job --outcome-file outcome", script).output().unwrap())
    }

    /// `leasehold ARGUMENTS -- sh -c SCRIPT`.
    pub fn around(&self, arguments: &str, script: &str) -> Command {
        let mut command = self.command(BINARY);
        command.args(arguments.split_whitespace()).args(["--", "sh", "-c", script]);
        command
    }

    /// What `task show` says of `job`.
    pub fn shown(&self) -> Value {
        serde_json::from_str(&self.sh("leasehold task show job --json").exits(0).stdout()).unwrap()
    }

    pub fn step(&self, name: &str) -> Value {
        let steps = self.shown()["steps"].take();
        steps.as_array().unwrap().iter().find(|step| step["name"] == name).unwrap().clone()
    }

    /// The lines that scripts have added to the file `effects`.
    pub fn effects(&self) -> Vec<String> {
        let effects = std::fs::read_to_string(self.path("effects")).unwrap_or_default();
        effects.lines().map(String::from).collect()
    }

    /// Waits until scripts have written `count` process ids to `file`.
    #[track_caller]
    pub fn pids(&self, file: &str, count: usize) -> Vec<Pid> {
        let read = || std::fs::read_to_string(self.path(file)).unwrap_or_default();
        wait_until(&format!("{file} has {count} ids"), || read().matches('\n').count() == count);
        read().lines().map(|id| Pid::from_raw(id.parse().unwrap())).collect()
    }

    /// Holds `job` until the result is finished or dropped.
    pub fn hold(&self, options: &str) -> Running {
        let mut holder = self.start(options, "echo held; exec cat");
        holder.stdout.expect("held");
        holder
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.sh("leasehold status --json").exits(0).stdout()).unwrap()
    }

    pub fn is_free(&self) -> bool {
        self.status() == Value::Array(Vec::new())
    }

    pub fn outcome(&self) -> Value {
        serde_json::from_slice(&std::fs::read(self.path("outcome")).unwrap()).unwrap()
    }

    /// Takes `job` from its holder at the backend.
    pub fn revoke(&self) {
        let token = &self.status()[0]["holders"][0]["token"];
        self.sh(&format!("leasehold --store= revoke job --token {token}")).exits(0);
    }
}

/// A test runner in the background or under `nohup` would pass on the signals that it ignores.
#[allow(unsafe_code)]
fn reset_signals(command: &mut Command) {
    // SAFETY: the call is async-signal-safe, and the default action runs none of our code.
    unsafe {
        command.pre_exec(|| {
            for signal in Signal::iterator() {
                libc::signal(signal as i32, libc::SIG_DFL);
            }
            Ok(())
        })
    };
}

#[derive(Debug)]
pub struct Finished(pub Output);

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.0.status.code(), Some(code), "{self:?}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr().contains(text), "no {text:?} in {self:?}");
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert_eq!(self.stdout(), text, "{self:?}");
        self
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.0.stdout).into_owned()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.0.stderr).into_owned()
    }
}

pub struct Running {
    pub process: Child,
    pub stdout: Stream,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { stdout: Stream::new(process.stdout.take().unwrap()), process }
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.process.id().cast_signed()), signal).unwrap();
    }

    pub fn close_stdin(&mut self) {
        self.process.stdin = None;
    }

    /// Waits for the exit code alone, and leaves stdin open.
    #[track_caller]
    pub fn exit(&mut self) -> Option<i32> {
        wait_until("it exits", || self.process.try_wait().unwrap().is_some());
        self.process.try_wait().unwrap().unwrap().code()
    }

    /// Waits for the exit code, and for every process that inherited stdout to be gone.
    #[track_caller]
    pub fn end(&mut self) -> Option<i32> {
        self.stdout.expect_end();
        self.process.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// Output that can be waited for.
pub struct Stream {
    chunks: Receiver<String>,
    pub unread: String,
}

impl Stream {
    pub fn new(mut source: impl Read + Send + 'static) -> Self {
        let (sender, chunks) = channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = source.read(&mut buffer) {
                let _ = sender.send(String::from_utf8_lossy(&buffer[..length]).into_owned());
            }
        });
        Self { chunks, unread: String::new() }
    }

    /// Reads up to and including `text`.
    #[track_caller]
    pub fn expect(&mut self, text: &str) {
        while !self.unread.contains(text) {
            assert!(self.read_more(), "ended without {text:?}, after {:?}", self.unread);
        }
        self.unread = self.unread.split_once(text).unwrap().1.to_owned();
    }

    #[track_caller]
    fn expect_end(&mut self) {
        while self.read_more() {}
    }

    #[track_caller]
    fn read_more(&mut self) -> bool {
        let chunk = self.chunks.recv_timeout(TIMEOUT);
        assert_ne!(chunk, Err(RecvTimeoutError::Timeout), "silent after {:?}", self.unread);
        chunk.map(|chunk| self.unread.push_str(&chunk)).is_ok()
    }
}

/// A zombie is not running. An orphan stays one under an init that does not reap.
pub fn is_running(id: &Pid) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{id}/stat"));
    !stat.is_ok_and(|stat| stat.contains(") Z ")) && kill(*id, None).is_ok()
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < TIMEOUT, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}
