//! A MySQL or MariaDB server.

use std::net::SocketAddr;
use std::path::Path;

use sqlx::{Connection, MySqlConnection};
use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::{
    Certificates, DataDir, Kind, MySqlDatabase, Port, Server, Spec, background, programs, unique,
};

/// The user that tests log in as. It may do anything in its databases, and nothing outside them.
const OWNER: &str = Certificates::CLIENT;
pub(crate) const ADMIN: &str = "admin";

/// All else is the server's default.
const SETTINGS: [&str; 3] = [
    "bind-address=127.0.0.1",
    "skip-name-resolve",
    // The kernel allows only so many contexts for it.
    "innodb-use-native-aio=0",
];

/// A MySQL or MariaDB server. All its users have one random password.
pub struct MySql {
    server: Server,
    kind: Kind,
    password: String,
}

impl MySql {
    /// This test binary's server. Use a [`unique`] namespace, or a database of your own.
    pub async fn shared(kind: Kind) -> &'static Self {
        static SHARED: [OnceCell<MySql>; 2] = [const { OnceCell::const_new() }; 2];
        // Many tests at once, each of which acts as several processes.
        let start = || background::run(Self::start_with(kind, &["max-connections=600"]));
        SHARED[usize::from(kind == Kind::MySql)].get_or_init(start).await
    }

    /// A private server with other settings, each `NAME=VALUE`.
    pub async fn start_with(kind: Kind, settings: &[&str]) -> Self {
        let data_dir = copy_of(template(kind).await.path()).await;
        Self::start_on(kind, data_dir, settings, unique("secret")).await
    }

    /// A private server with the certificates' authority and key.
    pub async fn start_with_tls(kind: Kind, certificates: &Certificates) -> Self {
        let data_dir = copy_of(template(kind).await.path()).await;
        certificates.install(&data_dir);
        let files = [("ca", "ca.pem"), ("cert", "server.pem"), ("key", "server.key")];
        let settings =
            files.map(|(it, file)| format!("ssl-{it}={}", data_dir.path().join(file).display()));
        Self::start_on(kind, data_dir, &settings.each_ref().map(String::as_str), unique("secret"))
            .await
    }

    /// A read-only server with the data as it is now, which receives no more.
    pub async fn start_replica(&self) -> Self {
        self.server.pause().await;
        let data_dir = copy_of(self.server.data_dir()).await;
        self.server.resume().await;
        Self::start_on(self.kind, data_dir, &["read-only"], self.password.clone()).await
    }

    async fn start_on(kind: Kind, data_dir: DataDir, settings: &[&str], password: String) -> Self {
        let accounts = [(ADMIN, "*.* TO", "WITH GRANT OPTION"), (OWNER, "`test%`.* TO", "")].map(|(user, on, option)| {
            format!(
                "CREATE USER IF NOT EXISTS {user} IDENTIFIED BY '{password}';\nGRANT ALL ON {on} {user} {option};\n"
            )
        });
        data_dir.write("init.sql", accounts.concat() + "CREATE DATABASE IF NOT EXISTS test;\n");
        let (port, mut args) = (Port::reserve(), places(data_dir.path()));
        args.push(format!("--port={}", port.number()));
        for (option, file) in [("socket", "socket"), ("pid-file", "pid"), ("init-file", "init.sql")]
        {
            args.push(format!("--{option}={}", data_dir.path().join(file).display()));
        }
        args.extend(SETTINGS.iter().chain(settings).map(|setting| format!("--{setting}")));
        let program = if kind == Kind::MySql { "mysqld" } else { "mariadbd" };
        args.extend((kind == Kind::MySql).then(|| "--mysqlx=OFF".to_owned()));
        let spec = Spec { image: kind.id(), program, args, ports: vec![port], data_dir };
        let this = Self { server: Server::start(spec).await, kind, password };
        this.wait_until_ready().await;
        this
    }

    /// Starts it again after [`Server::kill`].
    pub async fn recover(&self) {
        // It would take the process that these name, in a container its own, for a running server.
        for stale in ["socket.lock", "pid"] {
            let _ = std::fs::remove_file(self.server.data_dir().join(stale));
        }
        self.server.start_again().await;
        self.wait_until_ready().await;
    }

    async fn wait_until_ready(&self) {
        let url = self.database().url();
        let answers = || async { MySqlConnection::connect(&url).await.is_ok() };
        self.server.wait_until_ready(answers).await;
    }

    /// The database that is there from the start.
    pub fn database(&self) -> MySqlDatabase {
        let (user, password) = (OWNER.to_owned(), self.password.clone());
        MySqlDatabase {
            kind: self.kind,
            name: "test".to_owned(),
            address: self.address(),
            user,
            password,
        }
    }

    /// A new, empty database. It lasts as long as the server.
    pub async fn create_database(&self) -> MySqlDatabase {
        let name = unique("test").replace('-', "_");
        self.database().execute(&format!("CREATE DATABASE {name}")).await;
        MySqlDatabase { name, ..self.database() }
    }

    /// The name of a new user that may log in, and has no other right.
    pub async fn create_user(&self) -> String {
        let user: String = unique("u").replace('-', "_").chars().take(30).collect();
        let create = format!("CREATE USER {user} IDENTIFIED BY '{}'", self.password);
        self.database().as_admin().execute(&create).await;
        user
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.server.address()
    }

    /// The server underneath, to pause or kill it.
    pub fn server(&self) -> &Server {
        &self.server
    }
}

/// The first arguments of the server and of its installer.
fn places(folder: &Path) -> Vec<String> {
    let (data, folder) = (folder.join("data"), folder.display());
    // `--user` only allows root, and changes nothing for others.
    let user = nix::unistd::geteuid().is_root().then(|| "--user=root".to_owned());
    let places = [
        "--no-defaults".to_owned(),
        format!("--datadir={}", data.display()),
        format!("--tmpdir={folder}"),
    ];
    places.into_iter().chain(user).collect()
}

/// The files of a server that has never run. Making them takes seconds.
async fn template(kind: Kind) -> &'static DataDir {
    static TEMPLATES: [OnceCell<DataDir>; 2] = [const { OnceCell::const_new() }; 2];
    let make = async move {
        let folder = DataDir::create();
        let (program, option) = match kind {
            Kind::MySql => ("mysqld", "--initialize-insecure"),
            Kind::MariaDb => ("mariadb-install-db", "--skip-test-db"),
            other => panic!("{other:?} is not MySQL"),
        };
        let mut install = Command::new(programs::require(program));
        install
            .args(places(folder.path()))
            .args([option, "--skip-name-resolve"])
            .kill_on_drop(true);
        let output = install.output().await.expect("run the installer");
        assert!(output.status.success(), "{program}: {output:?}");
        folder
    };
    TEMPLATES[usize::from(kind == Kind::MySql)].get_or_init(|| background::run(make)).await
}

async fn copy_of(folder: &Path) -> DataDir {
    let (data_dir, mut copy) = (DataDir::create(), Command::new("cp"));
    copy.arg("-Rp").arg(folder.join("data")).arg(data_dir.path());
    assert!(copy.status().await.expect("run cp").success());
    data_dir
}
