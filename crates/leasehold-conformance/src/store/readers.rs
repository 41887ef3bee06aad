//! Readers' fences.

use leasehold::adapter::Write;
use leasehold::{Batch, ErrorKind, Query};

use super::Setup;
use crate::support::{TIMEOUT, fails_with};

pub async fn a_reader_shuts_out_the_writer_before_it(setup: Setup) {
    let writer = setup.claimed("job", 5).await;
    writer.put("key", "written").await.unwrap();
    let reader = setup.claim(&setup.reader("job", 6)).await.unwrap();

    setup.assert_shut_out(writer.fence()).await;
    setup.assert_claim_refused(writer.fence(), 6).await;
    assert_eq!(reader.get("key").await.unwrap().unwrap(), b"written");
    assert_eq!(reader.keys(&Query::all()).await.unwrap().items, ["key"]);
}

pub async fn readers_pass_together_until_a_later_writer(setup: Setup) {
    let mut readers = Vec::new();
    for number in [9, 11, 10] {
        readers.push(setup.claim(&setup.reader("job", number)).await.unwrap());
    }
    setup.assert_claim_refused(&setup.writer("job", 10), 11).await;
    setup.assert_claim_refused(&setup.writer("job", 11), 11).await;
    setup.assert_shut_out(&setup.reader("job", 12)).await;
    for reader in &readers {
        assert_eq!(reader.get("key").await.unwrap(), None);
    }

    let _writer = setup.claimed("job", 12).await;
    for reader in &readers {
        setup.assert_shut_out(reader.fence()).await;
    }
}

pub async fn a_reader_must_be_above_the_writer(setup: Setup) {
    let writer = setup.claimed("job", 5).await;
    for number in [4, 5] {
        let reader = setup.reader("job", number);
        setup.assert_claim_refused(&reader, 5).await;
        setup.assert_shut_out(&reader).await;
    }
    writer.put("key", "still mine").await.unwrap();
}

pub async fn a_reader_cannot_change_anything(setup: Setup) {
    setup.claimed("job", 5).await.put("key", "kept").await.unwrap();
    let reader = setup.reader("job", 6);
    let head = setup.store.claim(&reader, TIMEOUT).await.unwrap();

    let batch = Batch::new().delete("key");
    let write = Write::new(&batch, head.version, &[]);
    fails_with(ErrorKind::Invalid, setup.store.write(&reader, write, TIMEOUT).await);
    fails_with(ErrorKind::Invalid, setup.store.prune(&reader, TIMEOUT).await);
    assert_eq!(setup.text("job", "key").await.unwrap(), "kept");
}
