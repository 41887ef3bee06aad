//! Which requests mean the same mark and the same value.

use super::Setup;
use crate::awkward::awkward_texts;

/// Claims and writes every place before it reads any. All have one token, so two that shared a
/// mark would refuse each other.
async fn assert_apart(places: &[(Setup, String, String)]) {
    let mut handles = Vec::new();
    for (number, (setup, lock, key)) in places.iter().enumerate() {
        let handle = setup.claimed(lock, 1).await;
        handle.put(key, number.to_string()).await.unwrap();
        handles.push(handle);
    }
    for (number, ((setup, lock, key), handle)) in places.iter().zip(handles).enumerate() {
        let value = handle.get(key).await.unwrap();
        assert_eq!(value, Some(number.to_string().into_bytes()), "{key:?} of {lock:?}");
        assert_eq!(setup.keys(lock).await, [key.as_str()], "the keys of {lock:?}");
    }
}

pub async fn awkward_names_have_their_own_marks_and_values(setup: Setup) {
    let place = |lock| (setup.neighbour(""), lock, "key".to_owned());
    assert_apart(&Vec::from_iter(awkward_texts().into_iter().map(place))).await;
}

pub async fn parts_that_would_join_alike_stay_apart(setup: Setup) {
    let mut places = Vec::new();
    for (number, glue) in ["", "/", ":", "}", "%2F", "/data/", "/mark/"].into_iter().enumerate() {
        let setup = setup.neighbour(&format!("-{number}"));
        let joined = |left, right| format!("{left}{glue}{right}");
        places.extend([
            (setup.neighbour(""), "a".to_owned(), joined("b", "c")),
            (setup.neighbour(""), joined("a", "b"), "c".to_owned()),
            (setup.neighbour(&joined("", "a")), "b".to_owned(), "c".to_owned()),
        ]);
    }
    // Words that a store may use for its own records.
    for word in ["mark", "head", "writer", "owner", "version", "state", "layout"] {
        places.push((setup.neighbour(""), word.to_owned(), word.to_owned()));
    }
    assert_apart(&places).await;
}
