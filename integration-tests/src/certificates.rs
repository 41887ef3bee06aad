//! Certificates for testing TLS.

use std::fs;
use std::path::PathBuf;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};

use crate::{DataDir, unique};

/// A new authority, a server certificate for `localhost` and 127.0.0.1, and a client certificate,
/// as PEM files that last until this is dropped.
#[derive(Debug)]
pub struct Certificates(DataDir);

impl Certificates {
    /// The common name in the client's certificate.
    pub const CLIENT: &str = "app";

    /// Makes them. Two sets do not trust each other.
    pub fn create() -> Self {
        Self::naming(&["localhost", "127.0.0.1"])
    }

    /// The same, with a server certificate for these `hosts` only.
    pub fn naming(hosts: &[&str]) -> Self {
        let this = Self(DataDir::create());
        let (mut authority, key) = subject(&unique("authority"), &[]);
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let root = authority.self_signed(&key).expect("sign the authority's certificate");
        this.0.write(this.ca(), root.pem());

        let issuer = Issuer::new(authority, key);
        let issue = |name, hosts: &[&str], cert_file, key_file| {
            let (params, key) = subject(name, hosts);
            this.0.write(cert_file, params.signed_by(&key, &issuer).expect("sign").pem());
            this.0.write(key_file, key.serialize_pem());
        };
        issue("localhost", hosts, this.server_cert(), this.server_key());
        issue(Self::CLIENT, &[], this.client_cert(), this.client_key());
        this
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

fn subject(name: &str, hosts: &[&str]) -> (CertificateParams, KeyPair) {
    let hosts = Vec::from_iter(hosts.iter().map(ToString::to_string));
    let mut params = CertificateParams::new(hosts).expect("name the hosts");
    params.distinguished_name.push(DnType::CommonName, name);
    (params, KeyPair::generate().expect("make a key"))
}
