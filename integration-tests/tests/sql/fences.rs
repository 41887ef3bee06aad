//! The fence's text in SQL.

use integration_tests::{Postgres, fence, writer};
use leasehold::{Fence, Mode};
use leasehold_postgres::PostgresStore as Pg;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use sqlx::postgres::PgDatabaseError;

use super::bank::bank;
use super::driver::sqlstate;

const OWNER: &str = "0123456789abcdefABCDEF0123456789";
const AWKWARD_NAMES: [&str; 9] = [
    "it's",
    "\"quoted\" $$ $install$",
    r"back\slash\",
    r"\x41\'",
    "100% %s %1$I _",
    "a%2Fb",
    "a/b",
    "Zürich 東京 🔒",
    "a:b; -- c",
];

fn texts_around_the_limits() -> Vec<String> {
    let with = |token: &str, tail: &str| format!("v1:w:{token}:{OWNER}:{tail}");
    let x = |count| "x".repeat(count);
    let tokens = ["", "0", "01", "+1", "-1", "1e3", "9007199254740991", "9007199254740992", "١"];
    let mut texts = Vec::from(tokens.map(|token| with(token, "ns:a")));
    let mut tails = Vec::from_iter((0..=255).flat_map(|byte| {
        [format!("ns:a%{byte:02X}b"), format!("n%{byte:02x}s:a"), format!("ns:%C2%{byte:02x}")]
    }));
    for extra in [0, 1] {
        tails.extend([format!("{}:a", x(256 + extra)), format!("ns:{}", x(1024 + extra))]);
        tails.push(format!("ns:{}", "%C3%BC".repeat(512 + extra)));
        tails.extend([1, 1024].map(|base| format!("ns:{}%1F{}", x(base), x(32 + extra))));
    }
    tails.extend(
        ["ns:a%1F", "ns:%1Fa", "ns:a%1Fb%1Fc", "ns:", ":a", "ns:%ED%A0%80"].map(String::from),
    );
    texts.extend(tails.iter().map(|tail| with("1", tail)));
    texts.push(String::new());
    texts
}

fn mutated_texts() -> Vec<String> {
    let pieces = [
        "", ":", "%", "%2F", "%2f", "%25", "%1F", "%41", "%C3", "%BC", "/", "0", "f", "G", "r",
        "2", " ", "\n", "'", "\\", "~", "ü",
    ];
    let mut random = StdRng::seed_from_u64(1);
    let mutate = |_| {
        let mut text = Vec::from_iter(format!("v1:w:17:{OWNER}:my%20ns:a%2F%C3%BC%25b").chars());
        for _ in 0..random.random_range(1..=2) {
            let at = random.random_range(0..text.len());
            let end = at + random.random_range(0..=1);
            text.splice(at..end, pieces.choose(&mut random).unwrap().chars());
        }
        String::from_iter(text)
    };
    (0..1500).map(mutate).collect()
}

#[tokio::test]
async fn sql_and_rust_accept_the_same_texts_and_read_them_alike() {
    let store = Pg::connect(&Postgres::shared().await.database().url()).await.unwrap();
    let mut connection = store.pool().acquire().await.unwrap();
    let (mut accepted, mut disputed) = (0, Vec::new());
    for text in texts_around_the_limits().into_iter().chain(mutated_texts()) {
        let in_rust = text.parse().ok().map(|fence: Fence| {
            let (mode, token) =
                (fence.mode().letter().to_owned(), fence.token().get().cast_signed());
            let (namespace, name) =
                (fence.namespace().to_string(), fence.name().as_str().to_owned());
            (mode, token, fence.owner().to_string(), namespace, name)
        });
        let parse = sqlx::query_as("SELECT * FROM leasehold.parse($1)").bind(&text);
        let in_sql = match parse.fetch_one(&mut *connection).await {
            Ok(fields) => Some(fields),
            refusal => {
                assert_eq!(sqlstate(refusal), "LH002", "{text:?}");
                None
            }
        };
        accepted += usize::from(in_rust.is_some());
        if in_sql != in_rust {
            disputed.push(text);
        }
    }
    assert_eq!(disputed, [""; 0]);
    // Two parsers that refuse everything would agree too.
    assert!(accepted > 200, "only {accepted} texts were fences");
}

#[tokio::test]
async fn sql_alone_can_claim_enter_and_learn_the_token_to_beat() {
    let store = Pg::connect(&bank().await.url()).await.unwrap();
    let call = async |function: &str, fence: Option<&Fence>| {
        let sql = sqlx::AssertSqlSafe(format!("SELECT leasehold.{function}($1)"));
        sqlx::query(sql).bind(fence.map(Fence::to_string)).execute(store.pool()).await
    };
    let [old, new] = [7, 8].map(|token| fence("job", Mode::Writer, token));
    assert_eq!(sqlstate(call("enter", None).await), "LH002");
    assert_eq!(sqlstate(call("enter", Some(&new)).await), "LH001");
    call("claim", Some(&new)).await.unwrap();
    call("enter", Some(&new)).await.unwrap();
    for function in ["claim", "enter"] {
        let error = call(function, Some(&old)).await.unwrap_err().into_database_error().unwrap();
        let error = error.downcast::<PgDatabaseError>();
        assert_eq!((error.code(), error.detail()), ("LH001", Some("8")));
    }
}

#[tokio::test]
async fn awkward_names_stay_data() {
    let database = bank().await;
    let store = Pg::connect(&database.url()).await.unwrap();
    database
        .execute("CREATE TABLE notes (name text); SELECT leasehold.protect('notes', 'name')")
        .await;
    for held in AWKWARD_NAMES {
        let holder = writer(&store, held, 1).await;
        holder.put(held, held).await.unwrap();
        assert_eq!(holder.get(held).await.unwrap().unwrap(), held.as_bytes());
        for row in AWKWARD_NAMES {
            let mut tx = holder.begin().await.unwrap();
            let insert = sqlx::query("INSERT INTO notes VALUES ($1)").bind(row);
            let expected = if row == held { "ok" } else { "LH003" };
            assert_eq!(sqlstate(insert.execute(&mut *tx).await), expected, "{row} under {held}");
        }
    }
    let names = sqlx::query_scalar("SELECT name FROM leasehold.marks ORDER BY claimed_at");
    let names: Vec<String> = names.fetch_all(store.pool()).await.unwrap();
    assert_eq!(names, AWKWARD_NAMES);
}
