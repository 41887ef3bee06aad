//! A value that the server has no memory for is not sent again and again.

use std::time::Duration;

use integration_tests::{
    Kind, Proxy, SOON, Target, attached, eventually, fails_with, fence, writer,
};
use leasehold::ErrorKind::Unavailable;
use leasehold::{Mode, Store};

use super::noise;
use crate::sql::bank::{bank, store_at};

const LARGE: usize = 2 << 20;
const UPLOADS: &str = "SELECT last_value FROM uploads";

fn on_upload(action: &str) -> String {
    format!(
        "CREATE SEQUENCE uploads;
         CREATE FUNCTION exhaust() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN PERFORM nextval('uploads'); {action}; RETURN NULL; END $$;
         CREATE TRIGGER exhaust AFTER INSERT ON leasehold.data FOR EACH ROW
            WHEN (length(NEW.value) > 1000) EXECUTE FUNCTION exhaust()"
    )
}

#[tokio::test]
async fn redis_at_its_limit() {
    let target = Target::private(Kind::Redis).await;
    let proxy = target.proxy().await;
    let store = leasehold_connect::store(&target.url_via(&proxy)).unwrap();
    let holder = writer(&store, "job", 1).await;
    target.redis().command(&["CONFIG", "SET", "maxmemory", "1"]).await;
    let error = fails_with(Unavailable, holder.put("key", noise(LARGE)).await);
    assert!(error.to_string().contains("out of memory"), "{error}");
    assert!(proxy.request_bytes() < 2 * LARGE);

    let newcomer = attached(&store, fence("other", Mode::Writer, 1));
    fails_with(Unavailable, newcomer.with_timeout(Duration::from_secs(3)).claim().await);
    store.prune(holder.fence(), SOON).await.unwrap();
}

#[tokio::test]
async fn postgres_that_cannot_allocate() {
    let database = bank().await;
    let holder = writer(&store_at(&database), "job", 1).await;
    database.execute(&on_upload("RAISE out_of_memory")).await;
    let error = fails_with(Unavailable, holder.put("key", noise(LARGE)).await);
    assert!(error.to_string().contains("split the value"), "{error}");
    assert_eq!(database.number(UPLOADS).await, 1);
    holder.put("key", "small").await.unwrap();
}

/// To the client, a session that the system has killed looks like a lost connection.
#[tokio::test]
async fn postgres_whose_sessions_die_of_it() {
    let database = bank().await;
    let proxy = Proxy::start(database.address()).await;
    let holder = writer(&store_at(&database.via(proxy.address())), "job", 1).await;
    database.execute(&on_upload("PERFORM pg_sleep(20)")).await;
    let kill = async {
        let begun = "SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM uploads";
        for upload in 1..=2 {
            eventually(SOON, "an upload", async || database.number(begun).await == upload).await;
            proxy.kill_connections();
        }
    };
    let (put, ()) = tokio::join!(holder.put("key", noise(LARGE)), kill);
    assert!(fails_with(Unavailable, put).to_string().contains("split the value"));
    assert_eq!(database.number(UPLOADS).await, 2);
}
