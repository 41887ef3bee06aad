//! Connection URLs, read as libpq reads them. The driver's parser gets the parts that it knows.

mod keywords;
mod options;
mod tls;

use std::net::IpAddr;
use std::time::Duration;

use leasehold::adapter::{ServerUrl, UrlParts, bad_url, pasted_url};
use leasehold::{Error, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions, PgSslMode};

use self::options::Options;
use crate::relay::{Host, Keepalive, Method, Route};

/// What the driver's parser takes as it stands. It also takes `options[NAME]`.
const DRIVER_OPTIONS: [&str; 6] =
    ["user", "password", "dbname", "application_name", "options", "statement-cache-capacity"];

/// All that a URL says.
pub(crate) struct Target {
    /// For a direct connection to the first host.
    pub(crate) driver: PgConnectOptions,
    pub(crate) pool: PgPoolOptions,
    pub(crate) route: Route,
}

pub(crate) fn parse(text: &str) -> Result<Target> {
    keywords::refuse(text)?;
    let mut options = Options::new(split(pasted_url(text)?)?);
    options.refuse_what_cannot_be_honoured()?;
    let (mut driver, hosts) = driver_and_hosts(&mut options)?;
    let tls = tls::read(&mut options)?;
    driver = tls.configure(driver);
    if hosts.first().is_some_and(Host::is_socket) {
        driver = driver.ssl_mode(PgSslMode::Disable);
    }
    let attributes = ["any", "read-write", "primary", "prefer-standby", "read-only", "standby"];
    let attributes = options.choice("target_session_attrs", &attributes)?;
    if let Some("read-only" | "standby") = attributes {
        return Err(options.refuse("target_session_attrs", "a store needs the primary"));
    }
    let binding = options.choice("channel_binding", &["disable", "prefer", "require"])?;
    let route = Route::new(hosts, tls)
        .connect_timeout(options.seconds("connect_timeout")?)
        .keepalive(keepalive(&mut options)?)
        .writable_by_default(attributes == Some("read-write"))
        .authentication(methods(&mut options)?, binding == Some("require"));
    let (driver, pool) = of_other_clients(&mut options, driver)?;
    options.refuse_unknown()?;
    Ok(Target { driver, pool, route })
}

fn split(url: &str) -> Result<ServerUrl> {
    let Some(mut parts) = UrlParts::split(url) else {
        return Err(bad_url(url, "start it with postgres://"));
    };
    // Parts of such a password would be taken for the host and the database, and shown.
    if parts.account.map_or(url.contains('@'), |account| account.contains(['/', '?', '#'])) {
        return Err(bad_url(url, "percent-encode /, ? and # in a password, and @ after the host"));
    }
    // As the driver reads a URL: it ends at `#`, a port may be empty, and `+` in an option is a space.
    if let Some((before, _)) = url.split_once('#') {
        parts = UrlParts::split(before).unwrap_or(parts);
    }
    let (hosts, path) = parts.location.split_once('/').unwrap_or((parts.location, ""));
    let query = parts.options.iter().filter(|(name, _)| !name.is_empty());
    let query = query.map(|(name, value)| format!("{name}={}", value.unwrap_or_default()));
    let query = query.collect::<Vec<_>>().join("&").replace('+', "%20");
    let url = ServerUrl::parse_with_sockets(&format!(
        "{}://{}{}/{path}{}{query}",
        parts.scheme,
        parts.account.map(|account| format!("{account}@")).unwrap_or_default(),
        hosts.trim_end_matches(':'),
        if query.is_empty() { "" } else { "?" },
    ))?;
    // SQLAlchemy names its driver after a `+`.
    match url.scheme.split('+').next() {
        Some("postgres" | "postgresql") => Ok(url),
        _ => Err(url.error(&format!(
            "start it with postgres://, as in {}",
            url.shown_with_scheme("postgres")
        ))),
    }
}

fn driver_and_hosts(options: &mut Options) -> Result<(PgConnectOptions, Vec<Host>)> {
    let url = options.url();
    let mut query = vec![
        ("user".to_owned(), url.user.clone().unwrap_or_default()),
        ("password".to_owned(), url.password.clone().unwrap_or_default()),
        ("dbname".to_owned(), url.path.trim_start_matches('/').to_owned()),
    ];
    query.retain(|(_, value)| !value.is_empty());
    query.extend(
        options.take_all(|name| DRIVER_OPTIONS.contains(&name) || name.starts_with("options[")),
    );
    let places = places(options)?;
    // It fills in what is left out, from the PG* variables and from ~/.pgpass.
    let at = |(name, address, port): &Place| {
        let name = Some(name.clone()).filter(|name| !name.is_empty());
        let place = [
            ("host", name.or_else(|| Some(address.as_ref()?.to_string()))),
            ("hostaddr", address.as_ref().map(IpAddr::to_string)),
            ("port", Some(port.to_string())),
        ];
        let place = place.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        let query = query.iter().cloned().chain(place).map(|(name, value)| {
            let [name, value] = [&name, &value].map(|it| utf8_percent_encode(it, NON_ALPHANUMERIC));
            format!("{name}={value}")
        });
        let url = format!("postgres://?{}", query.collect::<Vec<_>>().join("&"));
        url.parse().map_err(|error: sqlx::Error| options.error(&error.to_string()))
    };
    let drivers: Vec<PgConnectOptions> = places.iter().map(at).collect::<Result<_>>()?;
    let hosts = drivers.iter().zip(&places);
    let hosts = hosts.map(|(driver, (_, address, port))| Host::of_driver(driver, *address, *port));
    let hosts = hosts.collect();
    let first = drivers.into_iter().next().ok_or_else(|| Error::invalid("no host is named"))?;
    // PgBouncer refuses this parameter, and since PostgreSQL 12 the default loses no digit either.
    Ok((first.extra_float_digits(None), hosts))
}

/// A host's name, which may be empty, its address and its port.
type Place = (String, Option<IpAddr>, u16);

fn places(options: &mut Options) -> Result<Vec<Place>> {
    let (names, ports): (Vec<_>, Vec<_>) = (options.url().hosts.iter())
        .map(|(name, port)| (name.clone(), port.map(|port| port.to_string()).unwrap_or_default()))
        .unzip();
    let mut list = |option, before_path: Vec<String>| -> Vec<String> {
        let before_path = Some(before_path.join(",")).filter(|list| !list.is_empty());
        let list = options.in_url(option).or(before_path).or_else(|| options.get(option));
        list.iter().flat_map(|list| list.split(',')).map(|item| item.trim().to_owned()).collect()
    };
    let (names, addresses, ports) =
        (list("host", names), list("hostaddr", Vec::new()), list("port", ports));
    let count = names.len().max(addresses.len()).max(1);
    let fits = |list: &[String]| list.is_empty() || list.len() == count;
    if !fits(&names) || !fits(&addresses) || !(fits(&ports) || ports.len() == 1) {
        return Err(
            options.error("give one hostaddr and one port for each host, or one port for all")
        );
    }
    let place = |at: usize| {
        let address = addresses.get(at).filter(|address| !address.is_empty());
        let address = address.map(|address| address.parse()).transpose();
        let port = ports.get(at).or(ports.first()).filter(|port| !port.is_empty());
        let port = port.map_or(Ok(5432), |port| port.parse());
        Ok((
            names.get(at).cloned().unwrap_or_default(),
            address.map_err(|_| options.error("hostaddr must be an IP address"))?,
            port.map_err(|_| options.error("a port must be a number from 1 to 65535"))?,
        ))
    };
    (0..count).map(place).collect()
}

fn keepalive(options: &mut Options) -> Result<Keepalive> {
    let default = Keepalive::default();
    let user_timeout_ms = options.positive("tcp_user_timeout")?;
    Ok(Keepalive {
        is_on: options.number("keepalives")? != Some(0),
        idle: options.seconds("keepalives_idle")?.unwrap_or(default.idle),
        interval: options.seconds("keepalives_interval")?.unwrap_or(default.interval),
        count: options.positive("keepalives_count")?.unwrap_or(default.count),
        user_timeout: user_timeout_ms.map(|ms| Duration::from_millis(ms.into())),
    })
}

/// The methods that `require_auth` allows: those that it lists, or all but those with a `!`.
fn methods(options: &mut Options) -> Result<Vec<Method>> {
    let Some(list) = options.get("require_auth") else { return Ok(Method::ALL.to_vec()) };
    let is_negated = list.starts_with('!');
    let names =
        list.split(',').map(|name| if is_negated { name.strip_prefix('!') } else { Some(name) });
    let names: Vec<&str> = names.map(Option::unwrap_or_default).collect();
    let is_known = |name: &&str| {
        ["gss", "sspi", "oauth"].contains(name) || Method::ALL.iter().any(|it| it.name() == *name)
    };
    let mut allowed = Method::ALL.to_vec();
    allowed.retain(|method| names.contains(&method.name()) != is_negated);
    if allowed.is_empty() || !names.iter().all(is_known) {
        let reason = "the methods are scram-sha-256, md5, password and none, all with a ! or none";
        return Err(options.refuse("require_auth", reason));
    }
    Ok(allowed)
}

/// What Prisma, Rails and others say of the pool and the session.
fn of_other_clients(
    options: &mut Options,
    mut driver: PgConnectOptions,
) -> Result<(PgConnectOptions, PgPoolOptions)> {
    let mut pool = PgPoolOptions::new();
    if let Some(size) = options.positive("connection_limit")?.or(options.positive("pool")?) {
        pool = pool.max_connections(size.min(u16::MAX.into()));
    }
    if let Some(timeout) = options.seconds("pool_timeout")? {
        pool = pool.acquire_timeout(timeout);
    }
    // PgBouncer refuses `options`, so the usual schema is left to the server's default.
    if let Some(schema) = options.get("schema").filter(|schema| schema != "public") {
        driver = driver.options([("search_path", format!("\"{}\"", schema.replace('"', "\"\"")))]);
    }
    if options.choice("pgbouncer", &["true", "false"])? == Some("true") {
        driver = driver.statement_cache_capacity(0);
    }
    let fallback = options.get("fallback_application_name");
    if let (None, Some(name)) = (driver.get_application_name(), fallback) {
        driver = driver.application_name(&name);
    }
    Ok((driver, pool))
}
