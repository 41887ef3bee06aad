//! A replica for a server that is running.

use std::fs;

use etcd_client::MemberAddOptions;
use tokio::process::Command;

use crate::replication::{HEALING_TIMEOUT, probe};
use crate::wait::until_some;
use crate::{DataDir, Etcd, Port, Postgres, Redis, Server, Spec, eventually};

impl Redis {
    /// A replica with all the data. For a one-node cluster, it is a second node.
    pub async fn start_replica(&self) -> Self {
        let port = self.address().port().to_string();
        // Or it would wait five seconds for more replicas to come.
        self.command(&["CONFIG", "SET", "repl-diskless-sync-delay", "0"]).await;
        let replica = match self.try_query::<String>(&["CLUSTER", "MYID"]).await {
            Ok(id) => {
                let node = Self::start_node(&[]).await;
                node.command(&["CLUSTER", "MEET", "127.0.0.1", &port]).await;
                let request = ["CLUSTER", "REPLICATE", &id];
                let follow = || probe::<()>(&node, &request);
                until_some(HEALING_TIMEOUT, "the replica has met its primary", follow).await;
                node
            }
            Err(_) => Self::start_with(&["--replicaof", "127.0.0.1", &port]).await,
        };
        eventually(HEALING_TIMEOUT, "the replica has the data", || async {
            let info = probe::<String>(&replica, &["INFO", "replication"]).await;
            info.is_some_and(|info| info.contains("master_link_status:up"))
        })
        .await;
        replica
    }
}

impl Etcd {
    /// A second member, which gets the data and has no vote.
    pub async fn start_replica(&self) -> Server {
        let (client, peer) = (Port::reserve(), Port::reserve());
        let peer_url = format!("http://{}", peer.address());
        let as_learner = Some(MemberAddOptions::new().with_is_learner());
        let added = self.client().await.member_add([&*peer_url], as_learner).await;
        let added = added.expect("add a learner");
        let members = added.member_list().iter().map(|member| {
            let name = if member.is_learner() { "learner" } else { member.name() };
            format!("{name}={}", member.peer_urls()[0])
        });
        let args = vec![
            "--name=learner".to_owned(),
            "--initial-cluster-state=existing".to_owned(),
            format!("--initial-cluster={}", Vec::from_iter(members).join(",")),
            format!("--initial-advertise-peer-urls={peer_url}"),
            format!("--listen-peer-urls={peer_url}"),
            format!("--listen-client-urls=http://{}", client.address()),
            format!("--advertise-client-urls=http://{}", client.address()),
        ];
        let (ports, data_dir) = (vec![client, peer], DataDir::create());
        let spec = Spec { image: "etcd", program: "etcd", args, ports, data_dir };
        let learner = Server::start(spec).await;
        let answers = || async {
            let client = etcd_client::Client::connect([learner.address().to_string()], None).await;
            client.expect("name the learner").status().await.is_ok()
        };
        learner.wait_until_ready(answers).await;
        learner
    }
}

impl Postgres {
    /// A hot standby with the data as it is now, which receives no more. The server must be idle.
    pub async fn start_replica(&self) -> Server {
        self.database().as_superuser().execute("CHECKPOINT").await;
        let (port, data_dir) = (Port::reserve(), DataDir::create_unprivileged());
        let mut copy = Command::new("cp");
        copy.arg("-Rp").arg(self.server().data_dir().join("data")).arg(data_dir.path());
        assert!(copy.status().await.expect("run cp").success());
        let data = data_dir.path().join("data");
        fs::remove_file(data.join("postmaster.pid")).expect("remove the primary's lock");
        data_dir.write("data/standby.signal", "");
        // A standby must have the primary's limits. The last port and socket folder count.
        let command_line = fs::read_to_string(data.join("postmaster.opts")).expect("read options");
        let mut args = Vec::from_iter(command_line.split('"').skip(1).step_by(2).map(String::from));
        args.extend([format!("-p{}", port.number()), format!("-k{}", data_dir.path().display())]);
        let spec =
            Spec { image: "postgres", program: "postgres", args, ports: vec![port], data_dir };
        let standby = Server::start(spec).await;
        let url = self.database().via(standby.address()).url();
        let answers = || async { sqlx::PgPool::connect(&url).await.is_ok() };
        standby.wait_until_ready(answers).await;
        standby
    }
}
