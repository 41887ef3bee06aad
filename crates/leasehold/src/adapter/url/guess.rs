//! What was meant by an option that no adapter knows. No guess makes a URL less safe.

const TLS_SWITCHES: [&str; 5] = ["ssl", "tls", "sslmode", "secure", "use_ssl"];
const OFF: [&str; 5] = ["0", "false", "no", "off", "disable"];
const CA_FILES: [&str; 6] = ["cacert", "ca_cert", "cafile", "ca_file", "tls_ca", "sslrootcert"];
const PROTECTIVE: [&str; 7] = ["ssl", "tls", "cert", "verify", "auth", "crypt", "secure"];

pub(super) enum Guess<'a> {
    Misspelt(&'a str),
    /// It asks for TLS, which is what this scheme does.
    Scheme(String),
    /// It seems to concern security, so leaving it out is no advice to give.
    Protective,
    Harmless,
}

/// `known` lists the adapter's options in prose.
pub(super) fn guess<'a>(name: &str, value: &str, scheme: &str, known: &'a str) -> Guess<'a> {
    let (name, value) = (name.to_ascii_lowercase(), value.to_ascii_lowercase());
    let known = known.split([',', ' ']).filter(|word| !["", "or", "and"].contains(word));
    if let Some(with_tls) = with_tls(scheme).filter(|_| TLS_SWITCHES.contains(&&*name)) {
        return if OFF.contains(&&*value) { Guess::Harmless } else { Guess::Scheme(with_tls) };
    }
    let name = match CA_FILES.contains(&&*name) && known.clone().any(|word| word == "ca") {
        true => "ca",
        false => &name,
    };
    let typos = |word: &str| strsim::osa_distance(word, name);
    match known.min_by_key(|word| typos(word)) {
        Some(word) if typos(word) <= (word.len() / 3).min(2) => Guess::Misspelt(word),
        _ if PROTECTIVE.iter().any(|part| name.contains(part)) => Guess::Protective,
        _ => Guess::Harmless,
    }
}

/// The form of `scheme` that uses TLS, if it has one.
fn with_tls(scheme: &str) -> Option<String> {
    let (server, form) = scheme.split_at(scheme.find('+').unwrap_or(scheme.len()));
    let plain = ["redis", "valkey", "etcd"].into_iter().find(|plain| server.starts_with(plain))?;
    Some(format!("{plain}s{form}"))
}
