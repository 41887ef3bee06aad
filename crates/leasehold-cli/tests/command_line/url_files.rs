//! `LEASEHOLD_BACKEND_FILE` and `LEASEHOLD_STORE_FILE`.

use std::fs;

use crate::sandbox::{Finished, Sandbox};

const FROM_FILES: &str = "unset LEASEHOLD_BACKEND LEASEHOLD_STORE
    export LEASEHOLD_BACKEND_FILE=backend LEASEHOLD_STORE_FILE=store";
/// Prints the names of the variables that give a URL.
const FORMS: &str = r#"env | grep -E "^LEASEHOLD_.*(BACKEND|STORE)" | cut -d= -f1 | sort | xargs"#;

/// The files name the sandbox's usual backend and store.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("backend"), sandbox.url("leases.db") + "\n").unwrap();
    fs::write(sandbox.path("store"), sandbox.url("data.db") + "\n").unwrap();
    sandbox
}

fn with_files(sandbox: &Sandbox, script: &str) -> Finished {
    sandbox.sh(&format!("{FROM_FILES}\n{script}"))
}

#[test]
fn a_file_is_read_however_an_editor_has_saved_it() {
    let sandbox = sandbox();
    let (_holder, url) = (sandbox.hold(""), sandbox.url("leases.db"));
    let utf16 = format!("\u{feff}{url}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = ["URL", "URL\n", "URL\r\n", "\u{feff}URL\r\n", "\n  URL \t\n\n"];
    for content in texts.map(|it| it.replace("URL", &url).into_bytes()).into_iter().chain([utf16]) {
        fs::write(sandbox.path("backend"), content).unwrap();
        with_files(&sandbox, "leasehold run job --no-wait -- true").exits(75);
    }
}

#[test]
fn a_child_gets_the_files_and_no_url_wherever_it_goes() {
    let sandbox = sandbox();
    let child = format!("cd /; leasehold step a -- leasehold put k v; {FORMS}");
    with_files(&sandbox, &format!("leasehold task run job -- sh -ec '{child}'"))
        .exits(0)
        .prints("LEASEHOLD_BACKEND_FILE LEASEHOLD_STORE_FILE LEASEHOLD_TASK_STORE_FILE\n");
    sandbox.sh("leasehold get --name job k").prints("v");
}

#[test]
fn a_child_gets_the_url_if_the_file_would_not_give_it_the_same() {
    let sandbox = sandbox();
    let run =
        format!("leasehold run job -- sh -ec 'mkdir -p sub; cd sub; leasehold put k $0; {FORMS}'");
    for (value, start) in [
        ("relative", "echo sqlite:data.db >relative; LEASEHOLD_STORE_FILE=relative RUN"),
        ("piped", "cat store | LEASEHOLD_STORE_FILE=/dev/stdin RUN"),
        ("descriptor", "3<store LEASEHOLD_STORE_FILE=/dev/fd/3 RUN"),
        ("fifo", "mkfifo fifo; cat store >fifo & LEASEHOLD_STORE_FILE=fifo RUN"),
    ] {
        with_files(&sandbox, &start.replace("RUN", &format!("{run} {value}")))
            .exits(0)
            .prints("LEASEHOLD_BACKEND_FILE LEASEHOLD_STORE\n");
        sandbox.sh("leasehold get --name job k").prints(value);
    }
}

#[test]
fn options_win_and_an_empty_variable_gives_way_to_the_other_form() {
    let sandbox = sandbox();
    for (start, inherited) in [
        ("LEASEHOLD_BACKEND_FILE=missing leasehold --backend sqlite:b --store=", "BACKEND"),
        ("LEASEHOLD_STORE_FILE= leasehold", "BACKEND_FILE"),
        ("LEASEHOLD_STORE_FILE= LEASEHOLD_STORE=sqlite:s leasehold", "BACKEND_FILE STORE"),
        ("LEASEHOLD_BACKEND= LEASEHOLD_STORE= leasehold", "BACKEND_FILE STORE_FILE"),
    ] {
        let printed = with_files(&sandbox, &format!("{start} run job -- sh -c '{FORMS}'"));
        assert_eq!(printed.exits(0).stdout().replace("LEASEHOLD_", "").trim(), inherited);
    }
}

#[test]
fn a_file_that_gives_no_url_is_a_usage_error_that_shows_no_password() {
    let sandbox = sandbox();
    let files = r"URL=redis://me:hunter2@127.0.0.1:1; : >empty; echo >blank; mkfifo fifo; echo hunter2 >password
        printf '%s\n' $URL $URL >two; printf '\377%s' $URL >binary";
    sandbox.sh(files).exits(0);
    for variable in ["LEASEHOLD_BACKEND", "LEASEHOLD_STORE"] {
        for (setting, reason) in [
            ("_FILE=missing", "\"missing\", which cannot be read: No such file"),
            ("_FILE=.", "cannot be read"),
            ("_FILE=fifo LEASEHOLD_TIMEOUT=1s", "timed out"),
            ("_FILE=empty", "is empty"),
            ("_FILE=blank", "is empty"),
            ("_FILE=two", "several lines"),
            ("_FILE=password", "holds no URL"),
            ("_FILE=binary", "not UTF-8"),
            ("_FILE=/dev/zero", "64 KiB"),
            ("_FILE=redis://me:hunter2@127.0.0.1:1", "cannot be read"),
            ("=sqlite:other.db", "are set: unset one"),
        ] {
            let run = "leasehold run job --outcome-file outcome -- echo ran";
            let finished = with_files(&sandbox, &format!("{variable}{setting} {run}"));
            let finished = finished.exits(2).prints("").says(variable).says(reason);
            assert!(!finished.stderr().contains("hunter2"), "{finished:?}");
            assert_eq!(sandbox.outcome()["outcome"], "invalid");
        }
    }
    // An unset variable in a script must not shrink the lock to this host.
    let script = "unset LEASEHOLD_STORE_FILE; LEASEHOLD_BACKEND_FILE= leasehold run job -- true";
    with_files(&sandbox, script).exits(2);
}

#[test]
fn verify_works_on_the_servers_that_the_files_name() {
    let sandbox = sandbox();
    fs::write(sandbox.path("data.db"), [b'x'; 9000]).unwrap();
    with_files(&sandbox, "leasehold verify --timeout 1s").exits(69).says("data.db");
}
