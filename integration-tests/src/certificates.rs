//! Certificates for testing TLS.

use std::fs;
use std::path::PathBuf;

use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, DnType, IsCa, Issuer,
    KeyIdMethod, KeyPair, RevokedCertParams, date_time_ymd,
};

use crate::{DataDir, unique};

const HOSTS: [&str; 2] = ["localhost", "127.0.0.1"];
const SERVER_SERIAL: u64 = 1;

/// A new authority, a server certificate for `localhost` and 127.0.0.1, and a client certificate,
/// as PEM files that last until this is dropped.
#[derive(Debug)]
pub struct Certificates(DataDir);

impl Certificates {
    /// The common name in the client's certificate.
    pub const CLIENT: &str = "app";

    /// Makes them. Two sets do not trust each other.
    pub fn create() -> Self {
        Self::naming(&HOSTS)
    }

    /// The same, with a server certificate for these `hosts` only.
    pub fn naming(hosts: &[&str]) -> Self {
        let this = Self(DataDir::create());
        let (mut authority, key) = subject(&unique("authority"), &[]);
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let root = authority.self_signed(&key).expect("sign the authority's certificate");
        this.0.write(this.ca(), root.pem());

        let issuer = Issuer::new(authority, key);
        let issue = |serial: u64, name, hosts: &[&str], cert_file, key_file| {
            let (mut params, key) = subject(name, hosts);
            params.serial_number = Some(serial.into());
            this.0.write(cert_file, params.signed_by(&key, &issuer).expect("sign").pem());
            this.0.write(key_file, key.serialize_pem());
        };
        issue(SERVER_SERIAL, "localhost", hosts, this.server_cert(), this.server_key());
        issue(SERVER_SERIAL + 1, Self::CLIENT, &[], this.client_cert(), this.client_key());
        let revocation = revocation_of(SERVER_SERIAL).signed_by(&issuer).expect("sign the list");
        this.0.write(this.revocation(), revocation.pem().expect("encode the list"));
        this
    }

    /// Makes the server's certificate its own authority, as PostgreSQL's manual does, and gives its file.
    pub fn self_sign_server(&self) -> PathBuf {
        let (mut server, key) = subject("localhost", &HOSTS);
        server.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        self.0.write(self.server_cert(), server.self_signed(&key).expect("sign").pem());
        self.0.write(self.server_key(), key.serialize_pem());
        self.server_cert()
    }

    /// The authority's list that revokes the server's certificate.
    pub fn revocation(&self) -> PathBuf {
        self.0.path().join("revoked.crl")
    }

    /// The authority's certificate.
    pub fn ca(&self) -> PathBuf {
        self.0.path().join("ca.pem")
    }

    /// The client's certificate.
    pub fn client_cert(&self) -> PathBuf {
        self.0.path().join("client.pem")
    }

    /// The client's private key.
    pub fn client_key(&self) -> PathBuf {
        self.0.path().join("client.key")
    }

    /// Copies `ca.pem`, `server.pem` and `server.key` to a server's directory, which is all that a
    /// container sees.
    pub fn install(&self, directory: &DataDir) {
        for file in [self.ca(), self.server_cert(), self.server_key()] {
            let name = file.file_name().expect("a file has a name");
            directory.write(name, fs::read(&file).expect("read a certificate"));
        }
    }

    fn server_cert(&self) -> PathBuf {
        self.0.path().join("server.pem")
    }

    fn server_key(&self) -> PathBuf {
        self.0.path().join("server.key")
    }
}

fn revocation_of(serial: u64) -> CertificateRevocationListParams {
    let revoked = RevokedCertParams {
        serial_number: serial.into(),
        revocation_time: date_time_ymd(2000, 1, 1),
        reason_code: None,
        invalidity_date: None,
    };
    CertificateRevocationListParams {
        this_update: date_time_ymd(2000, 1, 1),
        next_update: date_time_ymd(4000, 1, 1),
        crl_number: 1.into(),
        issuing_distribution_point: None,
        revoked_certs: vec![revoked],
        key_identifier_method: KeyIdMethod::Sha256,
    }
}

fn subject(name: &str, hosts: &[&str]) -> (CertificateParams, KeyPair) {
    let hosts = Vec::from_iter(hosts.iter().map(ToString::to_string));
    let mut params = CertificateParams::new(hosts).expect("name the hosts");
    params.distinguished_name.push(DnType::CommonName, name);
    (params, KeyPair::generate().expect("make a key"))
}
