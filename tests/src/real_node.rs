//! A node with a kubelet, containerd and kube-proxy. There can be one in each run of `tests/isolate`.

use crate::process::{Process, tail};
use crate::{Cluster, Output, Value, eventually, json, yaml};
use std::fs;
use std::process::Command;
use std::sync::Arc;

/// The node's address, on the bridge that `tests/isolate` makes.
pub(crate) const ADDRESS: &str = "10.77.0.1";
const POD_RANGE: &str = "10.77.0.0/24";
const RUNTIME_SOCKET: &str = "/run/containerd/containerd.sock";

/// The one node of a cluster. It pulls from registries on loopback.
pub struct RealNode {
    pub cluster: Arc<Cluster>,
    processes: Vec<Process>,
}

impl RealNode {
    /// An image with nothing but `/busybox`.
    pub const BUSYBOX: &str = "localhost/busybox:1";

    /// Starts a control plane without Trimtab's CRDs, and its node.
    pub fn start() -> Self {
        assert!(std::env::var_os("TRIMTAB_ISOLATED").is_some(), "a kubelet may run only under ./dev test-system");
        let mut node = Self { cluster: Cluster::for_real_node(), processes: Vec::new() };
        node.write_settings();
        let kubeconfig = format!("--kubeconfig={}", node.cluster.kubeconfig.display());
        node.spawn("containerd", &["--config=containerd.toml"]);
        node.import_busybox();
        node.spawn("kube-scheduler", &[&kubeconfig, "--leader-elect=false", "--secure-port=0"]);
        node.spawn("kube-proxy", &["--config=kube-proxy.json"]);
        node.spawn("kubelet", &[&kubeconfig, "--config=kubelet.json", &format!("--node-ip={ADDRESS}")]);
        eventually("the node to be ready", || {
            node.processes.iter_mut().for_each(Process::assert_running);
            let found = node.cluster.api.send("GET", "/api/v1/nodes/node", &Value::Null).map_err(|it| it.message)?;
            let conditions = found["status"]["conditions"].as_array().cloned().unwrap_or_default();
            let is_ready = conditions.iter().any(|it| it["type"] == "Ready" && it["status"] == "True");
            is_ready.then_some(()).ok_or(format!("{conditions:?}"))
        });
        node
    }

    /// Returns the user that the kernel says a Pod's first container has, and whether its root is read-only.
    pub fn confinement(&self, pod: &Value) -> (u32, bool) {
        let id = pod["status"]["containerStatuses"][0]["containerID"].as_str().expect("a container");
        let id = id.trim_start_matches("containerd://");
        let state = yaml(&self.run("runc", &["--root=/run/containerd/runc/k8s.io", "state", id]));
        let read = |file| fs::read_to_string(format!("/proc/{}/{file}", state["pid"])).expect(file);
        let (status, mounts) = (read("status"), read("mounts"));
        let user = status.lines().find_map(|line| line.strip_prefix("Uid:")?.split_whitespace().next()?.parse().ok());
        let root = mounts.lines().map(|line| line.split(' ').collect::<Vec<_>>()).rfind(|fields| fields[1] == "/");
        (user.expect("a user"), root.expect("a root")[3].split(',').any(|option| option == "ro"))
    }

    /// Counts the files that a host's Pod has in one folder of its cache.
    pub fn files_in_cache(&self, pod: &Value, folder: &str) -> usize {
        let uid = pod["metadata"]["uid"].as_str().expect("a UID");
        let path = format!("/var/lib/kubelet/pods/{uid}/volumes/kubernetes.io~empty-dir/cache/{folder}");
        fs::read_dir(&path).expect(&path).count()
    }

    fn write_settings(&self) {
        let folder = &self.cluster.workspace.folder;
        let write = |name: &str, text: String| fs::write(folder.join(name), text).expect(name);
        fs::create_dir(folder.join("networks")).expect("make a folder");
        let addresses = json!({"type": "host-local", "subnet": POD_RANGE, "routes": [{"dst": "0.0.0.0/0"}]});
        let bridge = json!({"type": "bridge", "bridge": "pods", "ipam": addresses});
        write(
            "networks/pods.conflist",
            json!({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}).to_string(),
        );
        let cri = r#"plugins."io.containerd.grpc.v1.cri""#;
        let runtime = [
            "version = 2".to_owned(),
            // It would make a folder in the machine's /opt.
            r#"disabled_plugins = ["io.containerd.internal.v1.opt"]"#.into(),
            format!("{cri}.sandbox_image = {:?}", Self::BUSYBOX),
            format!("{cri}.disable_apparmor = true"),
            format!("{cri}.restrict_oom_score_adj = true"),
            format!("{cri}.cni.bin_dir = \"/usr/lib/cni\""),
            format!("{cri}.cni.conf_dir = {:?}", folder.join("networks")),
        ];
        write("containerd.toml", runtime.join("\n"));
        // Neither may change what the whole machine shares: its cgroups' limits, OOM scores and connection tracking.
        let kubelet = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": format!("unix://{RUNTIME_SOCKET}"), "volumePluginDir": folder.join("volume-plugins"),
            "cgroupsPerQOS": false, "enforceNodeAllocatable": [], "oomScoreAdj": 0, "failSwapOn": false, "resolvConf": "",
            "evictionHard": {"memory.available": "1Mi"}, "imageGCHighThresholdPercent": 100,
            "authentication": {"webhook": {"enabled": false}}, "authorization": {"mode": "AlwaysAllow"},
        });
        write("kubelet.json", kubelet.to_string());
        let proxy = json!({
            "apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration", "mode": "nftables",
            "clientConnection": {"kubeconfig": self.cluster.kubeconfig}, "oomScoreAdj": 0,
            "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
        });
        write("kube-proxy.json", proxy.to_string());
    }

    fn import_busybox(&self) {
        let (context, image) = (self.cluster.workspace.folder.join("busybox"), Self::BUSYBOX);
        fs::create_dir(&context).expect("make a folder");
        fs::copy("/bin/busybox", context.join("busybox")).expect("copy Debian's static busybox");
        let steps = "FROM scratch\nCOPY busybox /\nUSER 1000\nCMD [\"/busybox\", \"sleep\", \"86400\"]\n";
        fs::write(context.join("Containerfile"), steps).expect("write the Containerfile");
        let buildah = |args: &[&str]| {
            self.run(
                "buildah",
                &[&["--root=/run/images", "--runroot=/run/builds", "--storage-driver=vfs"], args].concat(),
            )
        };
        buildah(&["build", "--tag", image, "busybox"]);
        buildah(&["push", image, &format!("oci-archive:busybox.tar:{image}")]);
        eventually("containerd", || fs::metadata(RUNTIME_SOCKET).map_err(|error| error.to_string()));
        self.run("ctr", &["--namespace=k8s.io", "images", "import", "busybox.tar"]);
    }

    fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.cluster.workspace.folder).args(args);
        command
    }

    #[track_caller]
    fn run(&self, program: &str, args: &[&str]) -> String {
        Output::of(&mut self.command(program, args), b"").success()
    }

    fn spawn(&mut self, program: &str, args: &[&str]) {
        let log = self.cluster.workspace.folder.join(format!("{program}.log"));
        self.processes.push(self.cluster.workspace.spawn(&mut self.command(program, args), &log));
    }
}

impl Drop for RealNode {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let of_pods = fs::read_dir("/var/log/containers").into_iter().flatten().flatten().map(|file| file.path());
            for log in of_pods.chain([self.cluster.workspace.folder.join("kubelet.log")]) {
                eprintln!("--- the end of {} ---\n{}", log.display(), tail(&log, 10));
            }
        }
    }
}
