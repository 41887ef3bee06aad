//! The command moves large values over a link that carries its renewals too.

use integration_tests::{Kind, Target, run_on};

run_on!(a_large_output_is_recorded_and_replayed_over_a_slow_link as heavy: redis);
async fn a_large_output_is_recorded_and_replayed_over_a_slow_link(kind: Kind) {
    let target = Target::shared(kind).await;
    let proxy = target.proxy().await;
    proxy.throttle(3 << 20);
    let step = "leasehold step fetch -- sh -c 'echo ran >>runs; yes abcdefg | head -c 7340032'";
    let mut shell =
        target.shell(r#"leasehold task run job -- sh -c "$STEP >first && $STEP >again""#);
    let url = target.url_via(&proxy);
    shell.env("LEASEHOLD_BACKEND", &url).env("LEASEHOLD_STORE", url).env("STEP", step);
    let output = shell.env_remove("LEASEHOLD_TIMEOUT").output().await.unwrap();
    assert!(output.status.success(), "{output:?}");

    let read = |file| std::fs::read(target.folder().join(file)).unwrap();
    assert_eq!((read("runs"), read("first").len()), (b"ran\n".to_vec(), 7 << 20));
    assert!(read("again") == read("first"));
}
