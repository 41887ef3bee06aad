//! Whether commits wait for standbys, and those are there.

use std::time::Duration;

use leasehold::adapter::{Finding, Verdict, quoted};

use crate::database::Database;
use crate::standbys::STALLED;

const CHECK: &str = "replicas";

pub(super) async fn inspect(database: &Database, timeout: Duration) -> Finding {
    // Any role sees the names of the standbys, but no more of them.
    let sql = format!(
        "SELECT current_setting('synchronous_standby_names'), current_setting('synchronous_commit') = 'local', \
            ARRAY(SELECT application_name FROM pg_catalog.pg_stat_replication), {STALLED}"
    );
    match database.send::<(String, bool, Vec<String>, i64)>(&sql, timeout).await {
        Ok(mut rows) => {
            let (setting, is_local, connected, stalled) = rows.pop().unwrap_or_default();
            let (verdict, detail) =
                judge(if is_local { "" } else { &setting }, &connected, stalled);
            Finding::new(CHECK, verdict, detail)
        }
        Err(error) => Finding::not_checked(CHECK, &error),
    }
}

fn judge(setting: &str, connected: &[String], stalled: i64) -> (Verdict, String) {
    const FIX: &str = "bring it back, or take it out of synchronous_standby_names";
    if setting.is_empty() {
        let fix = "set synchronous_standby_names, and synchronous_commit = on";
        return (Verdict::Warning, format!("a failover can lose recent marks and data: {fix}"));
    }
    let (needed, names) = parse(setting);
    let fits = |name: &str, standby: &str| name == "*" || name.eq_ignore_ascii_case(standby);
    let present = connected.iter().filter(|standby| names.iter().any(|name| fits(name, standby)));
    let missing = names.iter().filter(|name| !connected.iter().any(|standby| fits(name, standby)));
    let (present, missing) = (present.count(), Vec::from_iter(missing.map(|name| quoted(name))));
    let away = match &missing[..] {
        _ if connected.is_empty() && names == ["*"] => "no standby is connected".to_owned(),
        [] => format!("synchronous_standby_names is {}", quoted(setting)),
        missing => format!("the standby {} is not connected", missing.join(" and ")),
    };
    if present < needed {
        let effect = format!("with {present} of {needed} there, no write can commit");
        return (Verdict::Fault, format!("{away}; {effect}: {FIX}"));
    }
    if stalled > 0 {
        let effect = format!("{stalled} commits have waited for over a second");
        let standby = format!("a standby of {} does not answer", quoted(setting));
        return (Verdict::Fault, format!("{standby}, and {effect}: {FIX}"));
    }
    if missing.is_empty() {
        return (Verdict::Passed, "commits wait for a standby".to_owned());
    }
    (Verdict::Warning, format!("{away}, and the others stand in: {FIX}"))
}

/// How many standbys must confirm a commit, and their names: `a, b` or `[FIRST | ANY] 2 (a, b)`.
fn parse(setting: &str) -> (usize, Vec<&str>) {
    let counted = setting.trim().strip_suffix(')').and_then(|rest| rest.split_once('('));
    let (count, names) = counted.unwrap_or(("", setting));
    let count = count.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(1);
    (count, names.split(',').map(|name| name.trim().trim_matches('"')).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_the_setting_is_judged() {
        let connected = ["db-2".to_owned(), "east".to_owned()];
        for (setting, stalled, verdict, words) in [
            ("", 0, Verdict::Warning, "a failover can lose"),
            ("EAST", 0, Verdict::Passed, ""),
            ("*", 0, Verdict::Passed, ""),
            (r#"ANY 2 ("db-2", east) "#, 0, Verdict::Passed, ""),
            ("west", 0, Verdict::Fault, r#""west" is not connected"#),
            ("west, east", 0, Verdict::Warning, r#""west" is not connected"#),
            ("FIRST 2(west,east)", 0, Verdict::Fault, "1 of 2"),
            ("3 (*)", 0, Verdict::Fault, "2 of 3"),
            ("east", 3, Verdict::Fault, r#""east" does not answer"#),
        ] {
            let found = judge(setting, &connected, stalled);
            assert!(found.0 == verdict && found.1.contains(words), "{setting}: {found:?}");
        }
    }
}
