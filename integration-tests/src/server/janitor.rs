//! Removes a test process's containers and files after it has ended.
//!
//! Statics are never dropped and SIGKILL runs no code, so the work falls to a shell that waits for
//! a pipe from this process to close. Should that shell die too, the next test process sweeps up.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use nix::unistd::geteuid;

use crate::unique;

/// The label on our containers. Its value is their test process's [`directory`].
pub(super) const LABEL: &str = "leasehold.test-run";

const PREFIX: &str = "leasehold-test-run";
/// A file that its test process, and then its janitor, keeps locked. Unlike a process id, a lock
/// cannot be reused.
const ALIVE: &str = "alive";
/// A file that says that the engine has to be asked too.
const USED_DOCKER: &str = "used-docker";

/// The second pass catches a container that the engine was still creating. If the engine fails,
/// the directory stays, so that a later sweep tries again.
const CLEAN_UP: &str = r#"
    read -r _
    remove_containers() {
        [ -e "$1/$3" ] || return 0
        ids=$(docker ps --all --quiet --filter "label=$2=$1") || return
        [ -z "$ids" ] || docker rm --force --volumes $ids
    }
    remove_containers "$@"
    sleep 1
    remove_containers "$@" && rm -rf "$1"
"#;

struct Run {
    directory: PathBuf,
    _alive: File,
    _janitor: Child,
}

static RUN: LazyLock<Run> = LazyLock::new(|| {
    let parent = std::env::temp_dir().canonicalize().expect("find the temporary directory");
    sweep(&parent);

    let directory = parent.join(unique(PREFIX));
    fs::create_dir(&directory).expect("create this run's directory");
    // The file gets its name only once it is locked, or another process's sweep might come between.
    let unnamed = directory.join("starting");
    let alive = File::create(&unnamed).expect("create this run's lock");
    alive.lock().expect("take this run's lock");
    let janitor = spawn_janitor(&directory, &alive);
    fs::rename(unnamed, directory.join(ALIVE)).expect("name this run's lock");
    Run { directory, _alive: alive, _janitor: janitor }
});

/// The directory that holds all of this test process's files.
pub(super) fn directory() -> &'static Path {
    &RUN.directory
}

/// Must come before a container is created.
pub(super) fn expect_containers() {
    File::create(directory().join(USED_DOCKER)).expect("note the use of containers");
}

/// For a run that has given up on the engine. One that hangs would hold up the removal of the files.
pub(super) fn expect_no_containers() {
    let _ = fs::remove_file(directory().join(USED_DOCKER));
}

/// A shell that runs `script` with a pipe from this process as its input.
///
/// It leads its own process group, so that Ctrl-C or a test runner's kill does not reach it.
pub(super) fn watcher(script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", script, "sh"]).process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    shell
}

/// It shares the lock through its output, or every sweep would add a janitor to one that is stuck.
fn spawn_janitor(directory: &Path, alive: &File) -> Child {
    let mut shell = watcher(CLEAN_UP);
    shell.stdout(alive.try_clone().expect("share the run's lock"));
    shell.arg(directory).args([LABEL, USED_DOCKER]).spawn().expect("start sh")
}

fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let ours = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == geteuid().as_raw());
        if ours && let Some(alive) = lock_if_abandoned(&entry.path()) {
            let mut janitor = spawn_janitor(&entry.path(), &alive);
            // Waiting closes the pipe, which sets the janitor to work.
            std::thread::spawn(move || janitor.wait());
        }
    }
}

fn lock_if_abandoned(directory: &Path) -> Option<File> {
    let alive = File::options().append(true).open(directory.join(ALIVE)).ok()?;
    alive.try_lock().is_ok().then_some(alive)
}
