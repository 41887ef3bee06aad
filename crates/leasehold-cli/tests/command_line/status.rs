//! `status`.

use serde_json::json;

use crate::sandbox::{Sandbox, wait_until};

#[test]
fn shows_holders_and_waiters_and_leaves_free_locks_out() {
    let sandbox = Sandbox::new();
    sandbox.sh("leasehold run released -- true").exits(0);
    let _holder = sandbox.hold("--label first --ttl 1m");
    let _waiter = sandbox.start("--label second", "true");
    wait_until("it queues", || sandbox.status()[0]["waiters"] == 1);

    let status = sandbox.status();
    let holder = &status[0]["holders"][0];
    let (token, remaining) = (holder["token"].as_u64().unwrap(), &holder["remaining_ms"]);
    let held = holder["held_ms"].as_u64().unwrap();
    let holders =
        json!([{ "token": token, "label": "first", "remaining_ms": remaining, "held_ms": held }]);
    let lock =
        json!({ "name": "job", "holders": holders, "waiters": 1, "waiter_labels": ["second"] });
    assert_eq!(status, json!([lock]));
    assert!((1..=60_000).contains(&remaining.as_u64().unwrap()));

    let table = sandbox.sh("leasehold status job").exits(0).stdout();
    let row: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!([row[0], row[1], row[3], row[4]], ["job", &token.to_string(), "1", "first"]);
    assert!(row[5].ends_with('s') && row[6] == "second", "{table}");
    sandbox.sh("leasehold status released --json").exits(0).prints("[]\n");
}

#[test]
fn the_default_label_ends_in_the_process_id() {
    let sandbox = Sandbox::new();
    let holder = sandbox.hold("");
    let label = sandbox.status()[0]["holders"][0]["label"].as_str().unwrap().to_owned();
    assert!(label.ends_with(&format!(":{}", holder.process.id())), "{label}");
}

#[test]
fn a_label_cannot_steer_the_terminal() {
    let sandbox = Sandbox::new();
    let _holder = sandbox.hold("--label a\u{202e}b");
    assert!(sandbox.sh("leasehold status").stdout().contains(r"a\u{202e}b"));
    assert!(sandbox.sh("leasehold status --json").stdout().contains(r"a\u202eb"));
}

#[test]
fn lists_by_prefix_and_in_pages() {
    let sandbox = Sandbox::new();
    let holding = |script: &str| {
        let runs =
            ["a/1", "a/2", "a/3", "b"].map(|name| format!("leasehold run {name} -- ")).concat();
        sandbox.sh(&format!("{runs} sh -ec '{script}'")).exits(0).stdout()
    };
    let names = |table: &str| {
        Vec::from_iter(table.lines().map(|row| row.split(' ').next().unwrap())).join(" ")
    };

    assert_eq!(names(&holding("leasehold status --prefix a/")), "NAME a/1 a/2 a/3");
    let pages = holding(
        "leasehold status --page-size 3 2>note; leasehold status --page-size 3 $(grep -o -- --cursor.* note)",
    );
    assert_eq!(names(&pages), "NAME a/1 a/2 a/3 NAME b");

    sandbox.sh("leasehold status --page-size 0").exits(2).says("1 to 1000");
    sandbox.sh("leasehold status --page-size 1 --cursor !").exits(2).says("cursor");
}
