//! The agent's job. Any worker can call [`book_trip`] at any point of it.

use std::time::Duration;

use axum::BoxError;
use leasehold::{Store, Task};
use serde::{Deserialize, Serialize};

use crate::tools::Tools;

/// The airline forgets a key after a day. An hour of that is left for clocks that differ.
const AIRLINE_KEEPS_KEYS: Duration = Duration::from_secs(23 * 60 * 60);

#[derive(Serialize, Deserialize)]
pub struct Trip {
    pub city: String,
    pub nights: u32,
}

#[derive(Serialize, Deserialize)]
enum Progress {
    Planned { offer: String },
    AwaitingApproval(Booking),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Booking {
    pub flight: String,
    pub hotel: String,
}

pub async fn book_trip(task: Task<impl Store>, tools: Tools) -> Result<(), BoxError> {
    let trip: Trip = task.input()?;
    let offer = match task.state()? {
        None => plan(&task, &tools, &trip).await?,
        Some(Progress::Planned { offer }) => offer,
        Some(Progress::AwaitingApproval(booking)) => return confirm(&task, &tools, booking).await,
    };
    let booking = reserve(&task, &tools, &offer).await?;
    // A human may take days, and no worker or lease waits for that.
    Ok(task.suspend(&Progress::AwaitingApproval(booking)).await?)
}

async fn plan(task: &Task<impl Store>, tools: &Tools, trip: &Trip) -> Result<String, BoxError> {
    // Searching twice does no harm, so after an unknown outcome it just runs again.
    let search = task.step("search", trip).rerun();
    let offer: String = search.run(|key| tools.call("search", trip, key)).await?;
    task.checkpoint(&Progress::Planned { offer: offer.clone() }).await?;
    Ok(offer)
}

async fn reserve(task: &Task<impl Store>, tools: &Tools, offer: &str) -> Result<Booking, BoxError> {
    // Sending it again is safe for as long as the airline remembers the key.
    let flight = task
        .step("flight", offer)
        .rerun_within(AIRLINE_KEEPS_KEYS)
        .run(|key| tools.call("flight", offer, key));
    // The hotel can look a reservation up by its key.
    let hotel = task
        .step("hotel", offer)
        .run_or_ask(|key| tools.call("hotel", offer, key), |key| tools.look_up("hotel", key));
    // Not `try_join`: one failure would drop the other step, and leave its outcome unknown.
    let (flight, hotel) = tokio::join!(flight, hotel);
    Ok(Booking { flight: flight?, hotel: hotel? })
}

async fn confirm(task: &Task<impl Store>, tools: &Tools, booking: Booking) -> Result<(), BoxError> {
    // Nobody can take an email back, so an unknown outcome stops here for an operator: the default.
    task.step("email", &booking).run(|key| tools.call("email", &booking, key)).await?;
    Ok(task.finish(&booking).await?)
}
