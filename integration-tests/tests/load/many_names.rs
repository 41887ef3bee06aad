//! One caller takes as many locks at once as it may.

use integration_tests::{Kind, run_on};
use leasehold_postgres::PostgresStore;

use super::crowd::{NEARBY, near_and_far};

const MOST_NAMES: usize = 1000;

run_on!(the_most_names_are_claimed_and_fence_one_transaction: postgres);
async fn the_most_names_are_claimed_and_fence_one_transaction(kind: Kind) {
    let (near, far) = near_and_far(kind, NEARBY).await;
    let store = PostgresStore::new(&far.store_url()).unwrap();
    let names = (0..MOST_NAMES).map(|number| format!("account/{number}"));
    let all = near.default_client().lock_all(names).claim(&store).await.unwrap();

    all.begin().await.unwrap().commit().await.unwrap();
    all.of("account/999").unwrap().put("key", "value").await.unwrap();
    all.release().await.unwrap();
    assert_eq!(near.data("account/999").get("key").await.unwrap().unwrap(), b"value");
}
