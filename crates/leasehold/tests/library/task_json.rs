//! Inputs, checkpoints and results keep every digit and character.

use std::collections::HashMap;

use leasehold::ErrorKind::InputMismatch;
use leasehold::{Json, Resume};

use crate::rig::{JOB, Rig};
use crate::task_rig::gives;

fn raw(text: &str) -> Json {
    serde_json::from_str(text).unwrap()
}

#[tokio::test(start_paused = true)]
async fn wide_integers_and_floats_come_back_exactly() {
    type Numbers = (u128, i128, Vec<f64>, Vec<f32>);
    let doubles = vec![0.1 + 0.2, 5e-324, f64::MAX, -0.0, f64::MIN_POSITIVE.next_down()];
    let numbers: Numbers = (u128::MAX, i128::MIN, doubles, vec![0.1, 7.038531e-26, f32::MAX]);
    // `Debug` tells every float from every other, and -0.0 from 0.0.
    let assert_same = |read: Numbers| assert_eq!(format!("{read:?}"), format!("{numbers:?}"));
    let rig = Rig::new();
    assert!(rig.tasks().create(JOB, &numbers).await.unwrap());
    let first = rig.start(JOB).await;
    first.step("a", &numbers).run(gives(numbers.clone())).await.unwrap();
    first.checkpoint(&numbers).await.unwrap();
    first.release().await.unwrap();

    let second = rig.start(JOB).await;
    assert_same(second.input().unwrap());
    assert_same(second.state().unwrap().unwrap());
    assert_same(second.step("a", &numbers).run(gives(Numbers::default())).await.unwrap());
    second.finish(&numbers).await.unwrap();
    let Resume::Finished(result) = rig.tasks().resume(JOB).await.unwrap() else { panic!() };
    assert_same(result.parse().unwrap());
}

#[tokio::test(start_paused = true)]
async fn json_text_that_no_value_can_hold_is_kept_and_compared() {
    let deep = format!("{}1{}", "[".repeat(5000), "]".repeat(5000));
    let rig = Rig::new();
    for (number, text) in [r#"["\ud800",1]"#, r#"{"\udc00":1}"#, "1e400", &deep].iter().enumerate()
    {
        let (name, tasks) = (format!("job/{number}"), rig.tasks());
        assert!(tasks.create(&name, &raw(text)).await.unwrap());
        assert!(!tasks.create(&name, &raw(text)).await.unwrap());
        let other = tasks.create(&name, &raw(&text.replace('1', "2"))).await;
        assert_eq!(other.unwrap_err().kind(), InputMismatch);
        assert_eq!(rig.start(&name).await.input::<Json>().unwrap().as_str(), *text);
    }
}

#[tokio::test(start_paused = true)]
async fn input_with_wide_integers_is_compared_by_meaning_to_the_last_digit() {
    let map = |last| HashMap::<_, _>::from_iter((0..50).map(|key| (key, last - key)));
    let tasks = Rig::new().tasks();
    assert!(tasks.create(JOB, &(map(u128::MAX), 1.0)).await.unwrap());
    assert!(!tasks.create(JOB, &(map(u128::MAX), 1)).await.unwrap());
    let other = tasks.create(JOB, &(map(u128::MAX - 1), 1)).await;
    assert_eq!(other.unwrap_err().kind(), InputMismatch);
}
