//! Parsers take any text, and read back what was written.

use leasehold::adapter::{ServerUrl, redact};
use leasehold::{ErrorKind, Fence, Mode, Name, Namespace, Query, Token};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const TEXT: &str = "(\\PC|[:%/@ ]){1,40}";
const URL_LIKE: &str = "(redis://|[:@/?&=,%\\[\\]]|%4|pass|host|80|İ|\\PC|\n){0,12}";
const SECRET: &str = "hunter2";

fn fences() -> impl Strategy<Value = Fence> {
    let mode = prop_oneof![Just(Mode::Writer), Just(Mode::Reader)];
    let parts = (TEXT, TEXT, mode, 1..=Token::MAX.get(), "[0-9a-f]{32}");
    parts.prop_map(|(namespace, name, mode, token, owner)| {
        let (namespace, name) = (Namespace::new(&namespace).unwrap(), Name::new(&name).unwrap());
        Fence::new(namespace, name, mode, Token::new(token).unwrap(), owner.parse().unwrap())
    })
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(512)
    })]

    #[test]
    fn a_fence_reads_back_from_plain_text(fence in fences()) {
        let text = fence.to_string();
        prop_assert!(text.chars().all(|c| c.is_ascii_alphanumeric() || "-._~%:".contains(c)));
        prop_assert_eq!(text.parse::<Fence>().unwrap(), fence);
    }

    #[test]
    fn a_damaged_fence_is_refused_or_means_what_it_says(
        fence in fences(),
        at in any::<prop::sample::Index>(),
        damage in "(?s)(.|[:%0+]){0,2}",
    ) {
        let mut text = fence.to_string();
        let at = at.index(text.len());
        text.replace_range(at..=at, &damage);
        match text.parse::<Fence>() {
            Ok(parsed) => prop_assert!(parsed.to_string().eq_ignore_ascii_case(&text)),
            Err(error) => prop_assert_eq!(error.kind(), ErrorKind::Invalid),
        }
    }

    #[test]
    fn a_name_is_kept_exactly_or_refused(piece in "(?s).{0,8}", times in 1..100_usize) {
        let text = piece.repeat(times);
        let allowed = (1..=1024).contains(&text.len()) && !text.contains(char::is_control);
        let kept = Name::new(&text).map(|name| Name::from_stored(name.as_str()).unwrap());
        prop_assert_eq!(kept.as_ref().ok().map(Name::as_str), allowed.then_some(&*text));
    }

    #[test]
    fn no_namespace_lies_inside_another(outer in TEXT, ending in TEXT) {
        let prefix = |text: &str| Namespace::new(text).map(|namespace| namespace.key_prefix());
        if let Ok(inner) = prefix(&format!("{outer}{ending}")) {
            prop_assert!(!inner.starts_with(&prefix(&outer).unwrap()));
        }
    }

    #[test]
    fn a_range_holds_exactly_the_keys_with_its_prefix(
        prefix in "[ab\u{d7ff}\u{10ffff}]{0,2}",
        key in "[abc\u{d7ff}\u{e000}\u{10ffff}]{1,3}",
    ) {
        prop_assert_eq!(Query::prefix(&prefix).range().contains(&key), key.starts_with(&prefix));
    }

    #[test]
    fn a_url_reads_back(
        (user, password, path, value) in (TEXT, TEXT, TEXT, TEXT),
        host in "[a-z][a-z0-9.-]{0,10}",
        port in 1..=u16::MAX,
    ) {
        let account = format!("{}:{}", encode(&user), encode(&password));
        let tail = format!("/{}?option={}", encode(&path), encode(&value));
        let mut url = ServerUrl::parse(&format!("Etcd://{account}@{host},[::1]:{port}{tail}")).unwrap();
        prop_assert_eq!(url.take("option"), Some(value));
        prop_assert!(url.refuse_other_options("option").is_ok());
        prop_assert_eq!((url.scheme, url.path), ("etcd".to_owned(), format!("/{path}")));
        prop_assert_eq!((url.user, url.password), (Some(user), Some(password)));
        prop_assert_eq!(url.hosts, [(host, None), ("::1".to_owned(), Some(port))]);
    }

    #[test]
    fn any_url_is_parsed_or_refused_printably(url in URL_LIKE) {
        let shown = format!("{:?}", ServerUrl::parse(&url));
        prop_assert!(!shown.contains(char::is_control), "{:?}", shown);
    }

    #[test]
    fn a_password_never_shows(before in URL_LIKE, after in URL_LIKE) {
        let password = format!("{before}{SECRET}{after}");
        for url in [
            format!("redis://user:{password}@host"),
            // With a colon, the first half would be a user name.
            format!("redis://{}@host:port", password.replace(':', "")),
            format!("redis://host?password={password}"),
            format!("redis://user:x@host?db=1&Sentinel_Password={password}"),
        ] {
            let parsed = ServerUrl::parse(&url);
            let refusal = parsed.clone().and_then(|url| url.refuse_other_options("none"));
            let shown = format!("{} {parsed:?} {refusal:?}", redact(&url));
            prop_assert!(!shown.contains(SECRET), "{} shows as {}", url, shown);
        }
    }
}
