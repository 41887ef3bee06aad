//! Every suite that needs a server. As one program they link once and share their servers.

mod accounts;
mod agents;
mod chaos;
mod clusters;
mod compatibility;
mod conformance;
mod connections;
mod demo;
mod doctor;
mod embedding;
mod etcd_servers;
mod failovers;
mod faults;
mod fixtures;
mod large_values;
mod load;
mod manual;
mod on_call;
mod own_keys;
mod partitions;
mod redis_servers;
mod restores;
mod sql;
mod sqlite_files;
mod verify;
