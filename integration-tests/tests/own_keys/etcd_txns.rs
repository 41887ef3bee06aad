//! A txn keeps its own compares and branches, and a reader's cannot write.

use integration_tests::{Etcd, attached, fails_with, fence, unique};
use leasehold::ErrorKind::{self, Invalid};
use leasehold::{Fenced, Mode};
use leasehold_etcd::etcd_client::{Compare, CompareOp, KeyValue, PutOptions, Txn, TxnOp};
use leasehold_etcd::{EtcdReads, EtcdStore, EtcdWrites};

async fn claimed(name: &str, mode: Mode, token: u64) -> Fenced<EtcdStore> {
    let store = EtcdStore::new(&Etcd::shared().await.url()).unwrap();
    attached(&store, fence(name, mode, token)).claim().await.unwrap()
}

async fn stored(key: &str) -> Option<KeyValue> {
    Etcd::shared().await.client().await.get(key, None).await.unwrap().take_kvs().pop()
}

#[tokio::test]
async fn its_compares_choose_the_branch_and_a_stale_fence_runs_neither() {
    let key = &*unique("key");
    let handle = claimed(key, Mode::Writer, 1).await;
    let txn = Txn::new()
        .when([Compare::version(key, CompareOp::Equal, 0)])
        .and_then([TxnOp::put(key, "created", None)])
        .or_else([TxnOp::get(key, None), TxnOp::put(key, "replaced", None)]);
    for (succeeded, replies, value) in [(true, 1, "created"), (false, 2, "replaced")] {
        let response = handle.txn(txn.clone()).await.unwrap();
        let found = stored(key).await.unwrap();
        assert_eq!((response.succeeded(), response.op_responses().len()), (succeeded, replies));
        assert_eq!(response.header().unwrap().revision(), found.mod_revision());
        assert_eq!(found.value_str().unwrap(), value);
    }
    drop(claimed(key, Mode::Writer, 2).await);
    fails_with(ErrorKind::Fenced, handle.txn(txn).await);
    assert_eq!(stored(key).await.unwrap().version(), 2);
}

#[tokio::test]
async fn a_reader_cannot_write_in_any_branch_at_any_depth() {
    let key = &*unique("key");
    let reader = claimed(key, Mode::Reader, 1).await;
    let nested = |operation| Txn::new().and_then([TxnOp::txn(Txn::new().or_else([operation]))]);
    for change in [TxnOp::put(key, "value", None), TxnOp::delete(key, None)] {
        for txn in [Txn::new().and_then([change.clone()]), nested(change)] {
            fails_with(Invalid, reader.txn(txn.clone()).await);
            assert!(fails_with(Invalid, reader.read_txn(txn).await).to_string().contains(key));
        }
    }
    assert!(stored(key).await.is_none());
    assert!(reader.read_txn(nested(TxnOp::get(key, None))).await.unwrap().succeeded());
    drop(claimed(key, Mode::Writer, 2).await);
    fails_with(ErrorKind::Fenced, reader.read_txn(Txn::new()).await);
}

#[tokio::test]
async fn a_txn_may_reach_the_limits_and_a_bad_one_changes_nothing() {
    let key = &*unique("key");
    let handle = claimed(key, Mode::Writer, 1).await;
    let puts = |count: usize, bytes: usize| {
        let put = |number| TxnOp::put(format!("{key}/{number}"), vec![0; bytes], None);
        Txn::new().and_then(Vec::from_iter((0..count).map(put)))
    };
    let first = format!("{key}/0");
    let unleased = TxnOp::put(&*first, "", Some(PutOptions::new().with_lease(1)));
    for bad in [puts(101, 1), puts(1, (1 << 20) + 1), Txn::new().and_then([unleased])] {
        fails_with(Invalid, handle.txn(bad).await);
    }
    assert!(stored(&first).await.is_none());
    handle.txn(puts(100, (1 << 20) / 100)).await.unwrap();
    assert!(stored(&format!("{key}/99")).await.is_some());
}
