//! Where the members of a semaphore stand.

use std::sync::Arc;
use std::time::Duration;

use leasehold::Result;
use leasehold::adapter::{BatchSender, Request, Turn, subject_of};

use super::BY_INDEX;
use crate::database::Database;
use crate::literal::{owners, texts};
use crate::reads::unreadable;

pub(super) struct Places(pub(super) Arc<Database>);

impl BatchSender for Places {
    type Call = Arc<Request>;
    type Reply = Turn;

    const MAX_CALLS: usize = 128;
    const MAX_IN_FLIGHT: usize = 1;
    const MAY_MIX_TIMEOUTS: bool = false;

    fn subject(member: &Self::Call) -> Option<u64> {
        Some(subject_of(&member.name))
    }

    /// Looks only at as many ahead as there are permits. The others come into view as the line moves.
    async fn send(&self, members: Vec<Self::Call>, timeout: Duration) -> Result<Vec<Result<Turn>>> {
        let first_slots = Vec::from_iter(members.iter().map(|member| member.name.slot(0)));
        // `:` is the character after `9`.
        let sql = format!(
            "{BY_INDEX}SELECT own.permits IS NOT NULL AND ahead.agree IS NOT false, ahead.count >= own.permits, \
                CASE WHEN ahead.count < own.permits THEN (SELECT string_agg(substr(l.name, length(a.slot)), ',') \
                    FROM leasehold.leases l WHERE l.prefix = own.prefix AND l.name >= a.slot \
                    AND l.name < left(a.slot, -1) || ':' AND l.expires_at > statement_timestamp()) END \
             FROM unnest({}, {}) WITH ORDINALITY a (owner, slot, place) \
             LEFT JOIN LATERAL (SELECT * FROM leasehold.leases l WHERE l.owner = a.owner LIMIT 1) own ON true, \
             LATERAL (SELECT count(*), bool_and(label = own.label) AS agree FROM (SELECT l.label FROM leasehold.leases l \
                WHERE l.prefix = own.prefix AND l.name = own.name AND l.token < own.token \
                AND l.expires_at > statement_timestamp() ORDER BY l.token LIMIT own.permits) first) ahead \
             ORDER BY a.place",
            owners(members.iter().map(|member| Some(member.owner))),
            texts(first_slots.iter().map(|slot| slot.as_str())),
        );
        let rows: Vec<(bool, Option<bool>, Option<String>)> = self.0.query(&sql, timeout).await?;
        if rows.len() != members.len() {
            return Err(unreadable());
        }
        let turns = members.iter().zip(rows).map(|(member, row)| match (member.permits, row) {
            (_, (true, Some(true), _)) => Turn::Wait { recheck: None },
            (Some(permits), (true, _, taken)) => {
                let taken = taken.iter().flat_map(|slots| slots.split(','));
                Turn::among_free(permits, &taken.filter_map(|slot| slot.parse().ok()).collect())
            }
            _ => Turn::Unknown,
        });
        Ok(turns.map(Ok).collect())
    }
}
