//! Commands that work on what is there create nothing.

use crate::sandbox::Sandbox;

const COMMANDS: [(&str, i32); 15] = [
    ("status", 0),
    ("status job --json", 0),
    ("task list", 0),
    ("task show job", 2),
    ("task wait job", 2),
    ("task send job topic text", 2),
    ("task cancel job", 2),
    ("task retry job", 2),
    ("task resolve job s --applied", 2),
    ("get --name job key", 1),
    ("check job", 2),
    ("check job --finished-within 1h", 1),
    ("export", 2),
    ("prune --older-than 1d", 0),
    ("revoke job --token 1", 1),
];

#[test]
fn no_file_or_folder_is_made_and_they_say_that_nothing_is_there() {
    for before in ["", "unset LEASEHOLD_BACKEND LEASEHOLD_STORE;"] {
        let sandbox = Sandbox::new();
        for (command, code) in COMMANDS {
            let script = format!("{before} leasehold {command}");
            sandbox.sh(&script).exits(code).says("nothing of leasehold's");
            assert!(sandbox.is_empty(), "{script}");
        }
    }
}

#[test]
fn another_programs_file_stays_as_it_is() {
    let sandbox = Sandbox::new();
    // SQLite takes it for a database without tables.
    std::fs::write(sandbox.path("data.db"), "").unwrap();
    sandbox.sh("leasehold task list").exits(0).says("nothing of leasehold's in the store");
    sandbox.sh("ls; wc -c <data.db").prints("data.db\n0\n");
}

#[test]
fn a_mistyped_namespace_is_pointed_out_and_the_right_one_is_not() {
    let sandbox = Sandbox::new();
    sandbox.task("true").exits(0);
    sandbox.sh("leasehold --namespace typo task list").exits(0).says("namespace \"typo\"");
    sandbox.sh("leasehold --namespace typo export").exits(2).prints("");
    assert_eq!(sandbox.sh("leasehold task list; leasehold status").exits(0).stderr(), "");
}
