//! Global options, their defaults, and what the child is told.

use leasehold::Fence;

use crate::sandbox::Sandbox;

const NEITHER: &str = "unset LEASEHOLD_BACKEND LEASEHOLD_STORE;";

#[test]
fn the_child_is_told_its_acquisition() {
    let script = "leasehold run 'a b' -- printenv LEASEHOLD_NAME LEASEHOLD_TOKEN LEASEHOLD_FENCE";
    let printed = Sandbox::new().sh(script).exits(0).stdout();
    let lines: Vec<_> = printed.lines().collect();
    let fence: Fence = lines[2].parse().unwrap();
    assert_eq!(lines[..2], ["a b", &fence.token().to_string()]);
    assert_eq!(fence.name().as_str(), "a b");
}

#[test]
fn options_on_either_side_replace_inherited_settings() {
    let script = r#"export LEASEHOLD_NAMESPACE=old LEASEHOLD_LOCK_PREFIX=old LEASEHOLD_TIMEOUT=9
        leasehold --namespace new --timeout 90.5 run job --lock-prefix '' --store '' -- sh -c \
        'echo $LEASEHOLD_NAMESPACE $LEASEHOLD_TIMEOUT "[${LEASEHOLD_LOCK_PREFIX-unset}]" \
            ${LEASEHOLD_STORE-unset}'"#;
    Sandbox::new().sh(script).exits(0).prints("new 1m30s500ms [] unset\n");
}

#[test]
fn an_empty_lock_prefix_is_a_value() {
    let sandbox = Sandbox::new();
    let _holder = sandbox.hold("--lock-prefix=");
    sandbox.sh("LEASEHOLD_LOCK_PREFIX= leasehold run job --no-wait -- true").exits(75);
    sandbox.sh("leasehold run job --no-wait -- true").exits(0);
}

#[test]
fn relative_paths_survive_a_cd() {
    let sandbox = Sandbox::new();
    let script = "mkdir elsewhere; leasehold run job --backend sqlite:b.db --store sqlite://s.db \
        -- sh -ec 'cd elsewhere; leasehold put k v; leasehold status | grep -c job; ls'";
    sandbox.sh(script).exits(0).prints("1\n");
    sandbox.sh("leasehold get --store sqlite:s.db --name job k").prints("v");
}

#[test]
fn with_neither_url_both_are_files_in_the_state_directory() {
    let sandbox = Sandbox::new();
    let finished =
        sandbox.sh(&format!("{NEITHER} leasehold run job -- leasehold put k v")).exits(0);
    assert_eq!(finished.stderr().matches("this host only").count(), 1);
    for file in ["leases.db", "data.db"] {
        assert!(sandbox.path(".local/state/leasehold").join(file).exists());
    }
    sandbox.sh(&format!("{NEITHER} leasehold get --name job k")).prints("v");
}

#[test]
fn that_default_is_refused_inside_kubernetes() {
    let sandbox = Sandbox::new();
    let run = "KUBERNETES_SERVICE_HOST=127.0.0.1 leasehold run job -- true";
    sandbox.sh(&format!("{NEITHER} {run}")).exits(2).says("Kubernetes").says("--backend");
    assert!(sandbox.is_empty());
    sandbox.sh(run).exits(0);
}

#[test]
fn a_command_that_needs_the_url_that_was_left_out_is_a_usage_error() {
    let sandbox = Sandbox::new();
    sandbox.sh("unset LEASEHOLD_STORE; leasehold run job -- true").exits(0);
    for (variable, command, option) in [
        ("STORE", "run job -- leasehold put k v", "--store"),
        ("STORE", "get --name job k", "--store"),
        ("BACKEND", "run job -- true", "--backend"),
        ("BACKEND", "status", "--backend"),
    ] {
        sandbox
            .sh(&format!("unset LEASEHOLD_{variable}; leasehold {command}"))
            .exits(2)
            .says(option);
    }
    assert!(!sandbox.path("data.db").exists());
}

#[test]
fn logs_go_to_stderr_when_asked_for() {
    let sandbox = Sandbox::new();
    for start in ["leasehold -v", "RUST_LOG=leasehold=info leasehold"] {
        sandbox.sh(&format!("{start} run job -- true")).exits(0).says("starting").prints("");
    }
}

#[test]
fn passwords_appear_in_neither_help_nor_errors() {
    let sandbox = Sandbox::new();
    for (arguments, code) in [
        ("--help", 0),
        ("run --help", 0),
        ("$URL", 2),
        ("run job $URL -- true", 2),
        ("run job --bakend=$URL -- true", 2),
        ("run job --ttl=$URL -- true", 2),
        ("status --backend nothing://me:hunter2@127.0.0.1:1", 2),
        ("-vvv status --backend $URL", 2),
    ] {
        let finished = sandbox.sh(&format!(
            "URL=redis://me:hunter2@127.0.0.1:port
            LEASEHOLD_BACKEND=$URL LEASEHOLD_STORE=$URL leasehold {arguments}"
        ));
        assert!(!format!("{finished:?}").contains("hunter2"), "{finished:?}");
        finished.exits(code);
    }
}
