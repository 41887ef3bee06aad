//! `export` and `import`, as a script uses them.

use crate::sandbox::Sandbox;

fn with_tasks() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .sh("for n in a/1 a/2 b/1; do leasehold task create $n; done; leasehold export >file")
        .exits(0);
    sandbox
}

#[test]
fn a_pipe_moves_a_prefix_and_can_be_run_again() {
    let sandbox = with_tasks();
    let script = "leasehold export --prefix a/ | leasehold --store sqlite:new.db import --json";
    let said = sandbox
        .sh(script)
        .exits(0)
        .prints("{\"kept\":0,\"restored\":2,\"unchanged\":0}\n")
        .stderr();
    assert_eq!(said, "leasehold: names exported: 2\n");
    sandbox.sh(script).exits(0).prints("{\"kept\":0,\"restored\":0,\"unchanged\":2}\n");
    sandbox
        .sh("leasehold --store sqlite:new.db task list | cut -d' ' -f1")
        .prints("NAME\na/1\na/2\n");
    assert_eq!(sandbox.sh("leasehold import <file").exits(0).stderr(), "");
    sandbox
        .sh("leasehold task run a/2 -- true; leasehold import <file")
        .exits(0)
        .says("such as [\"a/2\"]");
    let again = format!("leasehold prune --older-than 0; {script}");
    sandbox.sh(&again).exits(0).says("1 name(s) that the export does not");
    sandbox.sh("leasehold --namespace other import <file").exits(0).says("imported as \"other\"");
}

#[test]
fn a_bad_file_is_named_for_what_it_is() {
    let sandbox = with_tasks();
    for (input, fault) in [
        ("true", "is empty"),
        ("head -n 3 file", "cut short"),
        ("head -c -9 file", "cut short"),
        ("sed 2d file", "line 2 of the export is damaged"),
        ("sed 1d file", "not an export"),
        ("gzip <file", "unpack it"),
        ("cat file file", "one export at a time"),
    ] {
        sandbox
            .sh(&format!("{input} | leasehold --store sqlite:new.db import"))
            .exits(2)
            .says(fault);
    }
    let as_an_editor_saves = "{ printf '\\357\\273\\277'; sed 's/$/\\r/' file; echo; }";
    sandbox.sh(&format!("{as_an_editor_saves} | leasehold --store sqlite:new.db import")).exits(0);
}

#[test]
fn an_export_that_cannot_be_written_fails() {
    with_tasks().sh("leasehold export >/dev/full").exits(74);
}
