//! A server in a container.
//!
//! It shares the host's network and sees its data at the host's path, so one command line fits both
//! runtimes, and the addresses that cluster members announce work for clients too.

use std::sync::Arc;
use std::time::Duration;

use testcontainers::core::Mount;
use testcontainers::core::client::docker_client_instance;
use testcontainers::runners::AsyncRunner;
use testcontainers::{ContainerAsync, GenericImage, ImageExt};
use tokio::runtime::RuntimeFlavor;

use super::{Spec, janitor};
use crate::{background, eventually};

const PAUSE_TIMEOUT: Duration = Duration::from_secs(30);

const TAG: &str = "latest";

type Handle = Arc<ContainerAsync<GenericImage>>;

/// The engine's client is shared by all tests, so every call to it runs in the background.
pub(super) struct Container(Option<Handle>);

impl Container {
    pub(super) async fn start(spec: &Spec) -> Result<Self, String> {
        let name = format!("leasehold-test-{}", spec.image);
        let data_dir = spec.data_dir.path().to_string_lossy();
        let (user, group) = spec.data_dir.owner();
        let request = GenericImage::new(name.as_str(), TAG)
            .with_entrypoint(spec.program)
            .with_cmd(&spec.args)
            .with_user(format!("{user}:{group}"))
            .with_mount(Mount::bind_mount(&*data_dir, &*data_dir))
            .with_working_dir(&*data_dir)
            .with_label(janitor::LABEL, janitor::directory().to_string_lossy())
            .with_host_config_modifier(|config| {
                config.network_mode = Some("host".into());
                config.publish_all_ports = Some(false);
            });

        background::run(async move {
            let engine =
                docker_client_instance().await.map_err(|error| format!("no engine: {error}"))?;
            // testcontainers would try to pull a missing image, and this name is only local.
            engine.inspect_image(&format!("{name}:{TAG}")).await.map_err(|error| {
                format!("cannot find the image {name}, which scripts/images prepares: {error}")
            })?;
            janitor::expect_containers();
            let container =
                request.start().await.map_err(|error| format!("cannot run {name}: {error}"))?;
            Ok(Self(Some(Arc::new(container))))
        })
        .await
    }

    pub(super) fn id(&self) -> String {
        self.handle().id().to_owned()
    }

    pub(super) async fn pause(&self) {
        let paused = || async {
            let container = self.handle();
            match background::run(async move { container.pause().await }).await {
                Ok(()) => true,
                // On a busy machine runc can give up on a freeze, and then thaws the container.
                Err(error) if error.to_string().contains("unable to freeze") => false,
                Err(error) => panic!("cannot pause the container: {error}"),
            }
        };
        eventually(PAUSE_TIMEOUT, "the container is paused", paused).await;
    }

    pub(super) async fn resume(&self) {
        let container = self.handle();
        background::run(async move { container.unpause().await })
            .await
            .expect("resume the container");
    }

    /// `None` while it runs.
    pub(super) async fn exit_code(&self) -> Option<i64> {
        let container = self.handle();
        background::run(async move { container.exit_code().await })
            .await
            .expect("inspect the container")
    }

    pub(super) async fn log(&self) -> Vec<u8> {
        let container = self.handle();
        background::run(async move {
            let streams = [container.stdout_to_vec().await, container.stderr_to_vec().await];
            streams.map(|stream| stream.expect("read the container's log")).concat()
        })
        .await
    }

    fn handle(&self) -> Handle {
        self.0.clone().expect("only drop takes the handle")
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        // testcontainers removes the container on drop, but needs a live runtime for that.
        let container = self.0.take();
        let removal = std::thread::spawn(|| {
            let _runtime = background::RUNTIME.enter();
            drop(container);
        });
        // A blocked background worker could hold up the very I/O that the removal waits for.
        let _ = match tokio::runtime::Handle::try_current().map(|it| it.runtime_flavor()) {
            Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(|| removal.join()),
            _ => removal.join(),
        };
    }
}
