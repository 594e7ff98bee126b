//! Credentials, and the runtime that keeps async code out of the public API.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::OnceLock;

use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use stowage_ingest::{ReadOptions, Reader};
use tokio::runtime::Runtime;

use crate::api::{Api, describe};
use crate::apply::Turn;
use crate::kinds::{self, Collection};
use crate::survey::{Piece, survey};
use crate::{Error, Usage, pod};

/// Which cluster to talk to. The default is kubectl's: `KUBECONFIG`, then `~/.kube/config`, then the
/// pod's own service account.
#[derive(Clone, Debug, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

pub struct Connection {
    pub(crate) api: Api,
    pub(crate) collections: Vec<Collection>,
    server: String,
    namespace: String,
    /// The movers' Lease, held from when it is first needed until the connection is dropped.
    pub(crate) turn: OnceLock<Turn>,
    pub(crate) runtime: Runtime,
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some(turn) = self.turn.take() {
            self.runtime.block_on(turn.end());
        }
    }
}

impl Connection {
    /// Loads the credentials, and asks the server which APIs it has.
    pub fn open(access: &Access) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
        let runtime = runtime.map_err(|cause| Error::System { action: "start a thread".into(), cause })?;
        let mut config = runtime.block_on(load(access))?;
        config.default_retry = false;
        spare_loopback_the_proxy(&mut config);
        let url = &config.cluster_url;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let server = format!("{}://{}{port}", url.scheme_str().unwrap_or("https"), url.host().unwrap_or(""));
        let namespace = config.default_namespace.clone();
        let client = runtime.block_on(async { kube::Client::try_from(config) }).map_err(unusable)?;
        let api = Api::new(client);
        let collections = runtime.block_on(kinds::discover(&api, &server))?;
        Ok(Self { api, collections, server, namespace, turn: OnceLock::new(), runtime })
    }

    /// The API server's address.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// The namespace of the context, or of the pod that this runs in.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Reads the cluster into a reader, which may then be given manifests too.
    ///
    /// `pending_in` leaves out the pending pods of other namespaces; pods on nodes always count. An
    /// API that cannot be read becomes a warning, or an error if the cluster would look emptier.
    pub fn read(
        &self,
        options: &ReadOptions,
        pending_in: Option<&str>,
        usage: Usage,
    ) -> Result<Reader, Error> {
        let take = |reader: &mut Reader, piece| {
            match piece {
                Piece::Page(at, page) => {
                    let collection = &self.collections[at];
                    let name = format!("{}{}", self.server, collection.path());
                    match pending_in.filter(|_| collection.kind.name == "Pod") {
                        Some(namespace) => {
                            reader.read_page(&name, &*pod::pending_only_in(namespace, &page)?)?
                        }
                        None => reader.read_page(&name, &*page)?,
                    }
                }
                Piece::Usage(name, json) => {
                    if let Err(error) = reader.read_page(&name, &*json) {
                        reader.warn("usage-unavailable", format!("usage data was left out: {error}"));
                    }
                }
                Piece::Warning(warning) => reader.warn(&warning.code, warning.message),
            }
            Ok(())
        };
        let (mut reader, _) = survey(self, usage, || Reader::new(options.clone()), take)?;
        crate::workloads::read(self, options.kinds, &mut reader);
        Ok(reader)
    }
}

/// A kubeconfig that is named or present decides: a fault in it must not lead to another cluster.
async fn load(access: &Access) -> Result<Config, Error> {
    let options = KubeConfigOptions { context: access.context.clone(), ..KubeConfigOptions::default() };
    if let Some(path) = &access.kubeconfig {
        let kubeconfig = Kubeconfig::read_from(path).map_err(unusable)?;
        return Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(unusable);
    }
    let named = access.context.is_some() || std::env::var_os("KUBECONFIG").is_some_and(|v| !v.is_empty());
    if named || std::env::home_dir().is_some_and(|home| home.join(".kube/config").exists()) {
        return Config::from_kubeconfig(&options).await.map_err(unusable);
    }
    Config::incluster().map_err(|error| {
        let cause = describe(&error);
        Error::Credentials(format!("there is no kubeconfig, and no service account of a pod ({cause})"))
    })
}

/// As in kubectl, a proxy that only the environment names is not used for this machine.
fn spare_loopback_the_proxy(config: &mut Config) {
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    let from_environment = ["HTTPS_PROXY", "https_proxy"].map(|name| std::env::var(name).ok()?.parse().ok());
    if is_local && from_environment.contains(&config.proxy_url) {
        config.proxy_url = None;
    }
}

fn unusable(error: impl std::error::Error + 'static) -> Error {
    // A YAML error goes on to quote the file, which holds secrets.
    Error::Credentials(describe(&error).lines().next().unwrap_or_default().to_owned())
}
