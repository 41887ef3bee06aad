//! Values as JSON, listings as streams, and serde.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt};
use leasehold::{
    ErrorKind, Fence, LockStatus, Name, Query, Resume, StepInfo, TaskInfo, TaskStatus, Tasks, Token,
};
use leasehold_conformance::fault::{Fault, Op};
use serde_json::{from_str, from_value, json, to_string, to_value};

use crate::rig::{JOB, Rig, assert_invalid, fails_with};

#[tokio::test(start_paused = true)]
async fn json_values_read_back_and_a_bad_one_loses_nothing() {
    let rig = Rig::new();
    let data = rig.claim().await;
    assert_eq!(data.get_json::<u8>("n").await.unwrap(), None);
    data.put_json("n", "secret").await.unwrap();

    assert_invalid(data.put_json("n", &f32::INFINITY).await, "JSON", "infinite");
    let nested = BTreeMap::from([("a", vec![(1, Some(f64::NAN))])]);
    assert_invalid(data.put_json("n", &nested).await, "JSON", "NaN");
    let error = fails_with(ErrorKind::Incompatible, data.get_json::<u8>("n").await);
    assert!(!error.to_string().contains("secret"), "{error}");

    let outside = rig.locks.unfenced(JOB, &rig.sound_store).unwrap();
    assert_eq!(outside.get_json::<String>("n").await.unwrap().unwrap(), "secret");
    data.put_json("n", &(None::<f64>, 0.1, u128::MAX)).await.unwrap();
    assert_eq!(data.get_json("n").await.unwrap(), Some((None::<f64>, 0.1, u128::MAX)));
}

#[tokio::test(start_paused = true)]
async fn a_stream_fetches_pages_as_it_goes_and_ends_after_an_error() {
    let (rig, pairs) = (Rig::new(), Query::all().size(2));
    let data = rig.claim().await;
    for key in ["a", "b", "c", "d", "e"] {
        data.put(key, "").await.unwrap();
    }
    assert_eq!(data.keys_stream(&pairs).try_collect::<String>().await.unwrap(), "abcde");
    assert_invalid(data.keys_stream(&Query::all().size(0)).try_next().await, "0", "1 to 1000");

    let mut keys = data.keys_stream(&pairs);
    assert_eq!(keys.try_next().await.unwrap().unwrap(), "a");
    rig.faults.always(Op::Read, Fault::Refuse);
    assert_eq!(keys.try_next().await.unwrap().unwrap(), "b");
    fails_with(ErrorKind::Unavailable, keys.try_next().await);
    rig.faults.heal();
    for _ in 0..2 {
        assert!(keys.next().await.is_none());
    }
}

#[tokio::test(start_paused = true)]
async fn fences_and_tokens_keep_their_known_forms_and_are_checked() {
    let rig = Rig::new();
    let guard = rig.locks.lock("a/b").permits(2).label("me").await.unwrap();
    let (fence, token) = (guard.fence(), guard.token());
    assert_eq!(to_value((fence, token)).unwrap(), json!([fence.to_string(), token.get()]));
    assert_eq!(from_value::<Fence>(json!(fence)).unwrap(), *fence);
    assert_eq!(from_value::<Token>(json!(token)).unwrap(), token);

    let status = rig.locks.status("a/b").await.unwrap().unwrap();
    assert_eq!(from_str::<LockStatus>(&to_string(&status).unwrap()).unwrap(), status);
    let shown = json!(status);
    assert_eq!((&shown["name"], &shown["holders"][0]["mode"]), (&json!("a/b"), &json!("writer")));

    assert!(from_str::<Token>("0").is_err() && from_str::<Token>("9007199254740992").is_err());
    assert!(from_str::<Fence>(r#""v1:w:1""#).unwrap_err().to_string().contains("not a fence"));
    assert!(from_str::<Name>(r#""""#).is_err());
}

#[tokio::test(start_paused = true)]
async fn tasks_and_steps_come_as_streams_and_pass_through_serde() {
    let (rig, singly) = (Rig::new(), Query::all().size(1));
    let tasks = Tasks::new(rig.locks.clone(), rig.sound_store.clone());
    tasks.create("ready", &()).await.unwrap();
    for name in ["failed", "unknown"] {
        let Resume::Running(task) = tasks.resume(name).await.unwrap() else { panic!() };
        task.step("a", &()).run(async |_| Ok::<_, String>([1, 2])).await.unwrap();
        if name == "failed" {
            task.fail("no").await.unwrap();
        } else {
            task.step("b", &()).run(async |_| Err::<(), _>("lost")).await.unwrap_err();
            task.release().await.unwrap();
        }
    }
    assert_eq!(tasks.unfinished_stream(&singly).count().await, 2);
    assert_eq!(tasks.with_unknown_outcomes_stream(&singly).count().await, 1);

    let all: Vec<_> = tasks.all_stream(&singly).try_collect().await.unwrap();
    let read: Vec<TaskInfo> = from_str(&to_string(&all).unwrap()).unwrap();
    assert_eq!((read.len(), format!("{read:?}")), (3, format!("{all:?}")));
    assert_eq!(json!(TaskStatus::Failed("no".into())), json!({ "failed": "no" }));
    let steps: Vec<_> = tasks.steps_stream("unknown", &singly).try_collect().await.unwrap();
    let read: Vec<StepInfo> = from_str(&to_string(&steps).unwrap()).unwrap();
    assert_eq!((read.len(), format!("{read:?}")), (2, format!("{steps:?}")));
}
