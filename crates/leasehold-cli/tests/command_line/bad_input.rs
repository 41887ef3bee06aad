//! Bad input gets exit code 2 and a message with the value and the fix, and changes nothing.

use crate::sandbox::Sandbox;

#[track_caller]
fn refused(script: &str, value: &str, fix: &str) {
    let sandbox = Sandbox::new();
    sandbox.sh(script).exits(2).says(value).says(fix).prints("");
    assert!(sandbox.is_empty(), "{script}");
}

#[test]
fn options_of_run() {
    for (options, value, fix) in [
        ("--backend mongo://127.0.0.1", "mongo://127.0.0.1", "sqlite:"),
        ("--backend ''", "\"\"", "sqlite:"),
        ("--backend memory:", "memory:", "sqlite:PATH"),
        ("--store data.db", "data.db", "sqlite:"),
        ("--namespace ''", "namespace", "at least one character"),
        ("--lock-prefix \"$(printf 'a\\tb')\"", "a\\tb", "remove it"),
        ("--label ''", "label", "at least one character"),
        ("--ttl 10ms", "10ms", "100ms to 24h"),
        ("--ttl 25h", "90000s", "100ms to 24h"),
        ("--ttl soon", "soon", "like 500ms"),
        ("--wait -1s", "-1s", "0 or more"),
        ("--grace 99999999999999999999", "99999999999999999999", "at most 10 years"),
        ("--max-hold 0", "'0'", "raise it"),
        ("--timeout 0", "'0'", "more than 0"),
        ("--wait 1s --no-wait", "--no-wait", "cannot be used with"),
        ("--outcome-file missing/outcome", "missing/outcome", "use another"),
    ] {
        refused(&format!("leasehold run job {options} -- touch ran"), value, fix);
    }
    refused("leasehold run job", "CMD", "-- <CMD>");
}

#[test]
fn names() {
    let long = "n".repeat(1025);
    for (name, value, fix) in [
        ("''", "\"\"", "at least one character"),
        (&long, "1025 bytes", "at most 1024"),
        ("\"$(printf 'a\\033[2Jb')\"", "a\\u{1b}[2Jb", "remove it"),
        ("\"$(printf '\\377')\"", "invalid", "UTF-8"),
    ] {
        for command in ["run NAME -- touch ran", "status NAME", "get --name NAME key"] {
            refused(&format!("leasehold {}", command.replace("NAME", name)), value, fix);
        }
    }
}

#[test]
fn fences_keys_and_sizes() {
    let fence = |start: &str| format!("export LEASEHOLD_FENCE={start}:{:032}:leasehold:job;", 1);
    for (fence, command, value, fix) in [
        (String::new(), "leasehold get k", "LEASEHOLD_FENCE", "leasehold run"),
        (fence("v2:w:1"), "leasehold put k v", "v2:w:1", "v1:MODE:TOKEN"),
        (fence("v1:x:1"), "leasehold get k", "\"x\"", "w or r"),
        (fence("v1:w:0"), "leasehold delete k", "\"0\"", "from 1 to"),
        (fence("v1:r:1"), "leasehold put k v", "reader", "exclusively"),
        (fence("v1:r:1"), "leasehold delete k", "reader", "exclusively"),
        (fence("v1:w:1"), "leasehold put '' v", "key", "at least one character"),
        (fence("v1:w:1"), "leasehold put k </dev/zero", "64 MiB", "split it"),
    ] {
        refused(&format!("{fence} {command}"), value, fix);
    }
}
