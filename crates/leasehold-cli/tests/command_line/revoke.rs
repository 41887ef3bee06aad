//! `revoke`.

use crate::sandbox::Sandbox;

/// Revokes the enclosing run's own lease, and tries a write before that run can notice.
const WRITE_AFTER: &str = r#"leasehold run job --ttl 10m -- sh -c '
    leasehold revoke job --token $LEASEHOLD_TOKEN $0 && leasehold put key late; echo $?'"#;

#[test]
fn the_store_refuses_the_holder_at_once() {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("{WRITE_AFTER} --namespace=leasehold")).prints("76\n");
    assert!(sandbox.is_free());
}

#[test]
fn without_a_store_only_the_lease_ends() {
    Sandbox::new().sh(&format!("{WRITE_AFTER} --store=")).prints("0\n").says("revoked");
}

#[test]
fn another_token_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.sh("leasehold revoke job --token 1").exits(1).says("no holder");
    let script = "leasehold revoke job --token 99; echo $?; leasehold put key fine";
    sandbox.sh(&format!("leasehold run job -- sh -c '{script}'")).exits(0).prints("1\n");
    for bad in ["", "--token 0", "--token -1", "--token x"] {
        sandbox.sh(&format!("leasehold revoke job {bad}")).exits(2).says("token");
    }
}
