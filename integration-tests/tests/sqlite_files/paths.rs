//! Paths as people paste them.

use std::fs;

use integration_tests::{Kind, Target};

/// The exit code and the stderr of a run with `url` as `option`.
async fn run_with(target: &Target, option: &str, url: &str) -> (i32, String) {
    let mut run = target.shell(&format!("leasehold run job {option} \"$URL\" -- true"));
    let output = run.env("URL", url).output().await.unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[tokio::test]
async fn a_slip_that_would_name_a_second_file_is_refused_with_the_url_to_write() {
    let target = Target::private(Kind::Sqlite).await;
    let meant = format!("{}/z.db", target.folder().canonicalize().unwrap().display());
    for (path, cause) in [
        ("z.db\r".to_owned(), "carriage return"),
        ("z.db ".to_owned(), "white space"),
        (" z.db".to_owned(), "white space"),
        (format!("\t{meant}\n"), "white space"),
        ("z.db?mode=rwc".to_owned(), "options after a ?"),
        (format!("//{meant}?cache=shared&mode=rwc"), "options after a ?"),
        ("z.db?immutable".to_owned(), "options after a ?"),
        ("z.db # the locks".to_owned(), "a comment"),
        ("file:z.db?mode=rwc".to_owned(), "file: before it"),
        ("\"z.db\"".to_owned(), "quotes"),
        (format!("'{meant}'\r"), "carriage return at its end and quotes"),
    ] {
        for option in ["--backend", "--store"] {
            let (code, said) = run_with(&target, option, &format!("sqlite:{path}")).await;
            let is_helpful = said.contains(cause) && said.contains(&format!("\"sqlite:{meant}\""));
            assert!(code == 2 && is_helpful, "{path:?} gave {code}: {said}");
        }
    }
    let (code, said) = run_with(&target, "--backend", "sqlite::memory:").await;
    assert!(code == 2 && said.contains("name a file"), "{said}");
    let mut files = fs::read_dir(target.folder()).unwrap().map(|file| file.unwrap().file_name());
    assert_eq!(files.find(|name| name.to_string_lossy().contains("z.db")), None);
}

#[tokio::test]
async fn a_file_of_that_very_name_is_used_and_odd_characters_within_a_name_are_no_slip() {
    let target = Target::private(Kind::Sqlite).await;
    let existing = ["z.db\r", "x.db?mode=rwc", "'q.db'"];
    existing.iter().for_each(|name| fs::write(target.folder().join(name), "").unwrap());

    for name in existing.into_iter().chain(["my locks.db", "bob's.db", "why?.db", "d.db/"]) {
        let ran = run_with(&target, "--backend", &format!("sqlite:{name}")).await;
        assert_eq!(ran, (0, String::new()), "{name:?}");
        assert!(
            target.folder().join(name.trim_end_matches('/')).metadata().unwrap().len() > 0,
            "{name:?}"
        );
    }
}
