//! A large application on an API server that is far away, beside Helm and kubectl.

use crate::table::Table;
use crate::work::{self, Changes};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use trimtab_tests::{objects::*, *};

const ONE_WAY: Duration = Duration::from_millis(25);

pub fn measure(table: &mut Table) {
    let ns = work::fresh_namespace();
    let of_one = |name: String| [config_map(&name, "1"), service(&name), work::web_server(&name)];
    let manifests = Vec::from_iter((0..200).map(work::name).flat_map(of_one));
    let chart = tempfile::tempdir().expect("a folder");
    let (templates, text) = (chart.path().join("templates"), manifests.iter().map(|it| format!("---\n{it}\n")));
    std::fs::create_dir(&templates).expect("make the chart");
    std::fs::write(templates.join("all.yaml"), String::from_iter(text)).expect("write the chart");
    std::fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}")
        .expect("write the chart");

    let far = far_away(&ns.cluster.kubeconfig);
    let [far, chart_path, templates] = [&*far, chart.path(), &templates].map(|path| path.to_str().expect("text"));
    let helm = timed(|| ns.cluster.namespace().helm(&["--kubeconfig", far, "install", "app", chart_path]).success());
    let apply = ["--kubeconfig", far, "apply", "--server-side", "-f"];
    let kubectl = timed(|| ns.cluster.namespace().kubectl(&[&apply[..], &[templates]].concat(), "").success());

    let mut host = Host::new(&ns);
    host.account.kubeconfig = far_away(&host.account.kubeconfig);
    host.start();
    let mut changes = Changes::of(&ns, "apis/trimtab.dev/v1alpha1", "bundles");
    let trimtab = timed(|| {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": work::bundled("app", manifests)});
        ns.kubectl(&[&apply[..], &["-"]].concat(), &list.to_string()).success();
        // A status that says `Pending` comes earlier, and has no counts.
        changes.until(|parent| parent["status"]["children"]["total"] == 600)
    });
    assert_eq!(ns.list("deployments").len(), 200);
    eprintln!("    helm: {helm:.1} s, kubectl: {kubectl:.1} s");
    table.relative(
        "600 objects, 50 ms away, against the faster of Helm and kubectl, s",
        helm.min(kubectl),
        trimtab,
        0.25,
    );
}

fn timed<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// A copy of a kubeconfig whose server is a relay. It delays bytes, so a TLS handshake pays for the distance too.
fn far_away(kubeconfig: &Path) -> PathBuf {
    let config = yaml(&std::fs::read_to_string(kubeconfig).expect("read the kubeconfig"));
    let server = config["clusters"][0]["cluster"]["server"].as_str().expect("a server").replace("https://", "");
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).expect("listen on loopback");
    let config =
        config.with("/clusters/0/cluster/server", format!("https://{}", listener.local_addr().expect("an address")));
    RUNTIME.spawn(async move {
        while let (Ok((near, _)), Ok(far)) = (listener.accept().await, TcpStream::connect(&server).await) {
            let [(from_near, to_near), (from_far, to_far)] = [near, far].map(|stream| {
                stream.set_nodelay(true).ok();
                stream.into_split()
            });
            tokio::spawn(async { tokio::join!(relay(from_near, to_far), relay(from_far, to_near)) });
        }
    });
    let copy = kubeconfig.with_extension("far");
    std::fs::write(&copy, config.to_string()).expect("write the kubeconfig");
    copy
}

async fn relay(mut from: OwnedReadHalf, mut to: OwnedWriteHalf) {
    let (sender, mut in_transit) = tokio::sync::mpsc::unbounded_channel();
    let read = async move {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = from.read(&mut buffer).await {
            sender.send((Instant::now() + ONE_WAY, buffer[..count].to_vec())).ok();
        }
    };
    let write = async move {
        while let Some((due, bytes)) = in_transit.recv().await {
            tokio::time::sleep_until(due.into()).await;
            to.write_all(&bytes).await.ok();
        }
    };
    tokio::join!(read, write);
}
