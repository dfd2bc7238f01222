//! The image, run by runc as a kubelet would run it. This needs root.

use crate::namespace::text;
use crate::process::{Process, free_port, tail};
use crate::{Namespace, Output, Value, cli, json, repository, yaml};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const ACCOUNT_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// A Pod's one container, on the machine's own network so that it reaches loopback. It ends when this is dropped.
pub struct Container {
    /// Where it serves its probes.
    pub address: String,
    /// The `config` of the image.
    pub image: Value,
    folder: PathBuf,
    id: String,
    process: Process,
}

impl Container {
    /// Builds the image of the binary under test, and runs it as a Pod with this spec in this namespace.
    pub fn start(ns: &Namespace, pod: &Value) -> Self {
        let folder = ns.cluster.workspace.folder.join(ns.cluster.unique_name("container"));
        let (address, id) = (format!("127.0.0.1:{}", free_port()), format!("trimtab-{:x}", rand::random::<u64>()));
        let image = unpack_image(&folder);
        let container = &pod["containers"][0];

        let listen = |arg: String| if arg.starts_with("--listen=") { format!("--listen={address}") } else { arg };
        let args: Vec<_> = texts(&image["Entrypoint"]).chain(texts(&container["args"]).map(listen)).collect();
        let mut env: Vec<_> = texts(&image["Env"]).collect();
        env.extend(items(&container["env"]).map(|entry| format!("{}={}", text(&entry["name"]), text(&entry["value"]))));
        let mut mounts = vec![
            json!({"destination": "/proc", "type": "proc", "source": "proc"}),
            json!({"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["mode=755"]}),
            mount_account(ns, text(&pod["serviceAccountName"]), &folder.join("account"), &mut env),
        ];
        mounts.extend(items(&container["volumeMounts"]).map(|mount| {
            let empty_dir = make_folder(&folder.join(text(&mount["name"])), 0o777);
            json!({"destination": mount["mountPath"], "source": empty_dir, "options": ["bind", "rw"]})
        }));

        let (user, security) = (&pod["securityContext"], &container["securityContext"]);
        let config = json!({
            "ociVersion": "1.0.2",
            "root": {"path": "root", "readonly": security["readOnlyRootFilesystem"]},
            "process": {
                "args": args, "env": env, "cwd": "/", "capabilities": {},
                "user": {"uid": user["runAsUser"], "gid": user["runAsGroup"]},
                "noNewPrivileges": security["allowPrivilegeEscalation"] == false,
            },
            "mounts": mounts,
            "linux": {"namespaces": [{"type": "mount"}, {"type": "pid"}, {"type": "ipc"}]},
        });
        fs::write(folder.join("config.json"), config.to_string()).expect("write the container's config");
        let process = ns.cluster.workspace.spawn(runc(&folder).args(["run", &id]), &folder.join("log"));
        Self { address, image, folder, id, process }
    }

    pub fn assert_running(&mut self) {
        self.process.assert_running();
    }

    /// The user that the kernel says its process has, and whether its root is mounted read-only.
    pub fn confinement(&self) -> (u32, bool) {
        let state = yaml(&run(runc(&self.folder).args(["state", &self.id])));
        let read = |file| fs::read_to_string(format!("/proc/{}/{file}", state["pid"])).expect(file);
        let (status, mounts) = (read("status"), read("mounts"));
        let user = status.lines().find_map(|line| line.strip_prefix("Uid:")?.split_whitespace().next()?.parse().ok());
        let root = mounts.lines().map(|line| line.split(' ').collect::<Vec<_>>()).rfind(|fields| fields[1] == "/");
        (user.expect("a user"), root.expect("a root")[3].split(',').any(|option| option == "ro"))
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        Output::of(runc(&self.folder).args(["delete", "--force", &self.id]), b"");
        if std::thread::panicking() {
            eprintln!("--- the end of the container's log ---\n{}", tail(&self.folder.join("log"), 40));
        }
    }
}

/// Builds the image, unpacks it into `root`, and returns its config.
fn unpack_image(folder: &Path) -> Value {
    let [layout, root] = ["image", "root"].map(|name| make_folder(&folder.join(name), 0o755));
    let archive = folder.join("image.tar");
    run(Command::new(repository().join("deploy/build-image")).arg(cli::command().get_program()).arg(&archive));
    let extract = |archive: &Path, to: &Path| run(Command::new("tar").arg("-xf").arg(archive).arg("-C").arg(to));
    extract(&archive, &layout);
    let read = |path: PathBuf| serde_json::from_slice::<Value>(&fs::read(path).expect("read the image")).expect("JSON");
    let blob = |descriptor: &Value| layout.join("blobs").join(text(&descriptor["digest"]).replace(':', "/"));
    let manifest = read(blob(&read(layout.join("index.json"))["manifests"][0]));
    for layer in items(&manifest["layers"]) {
        extract(&blob(layer), &root);
    }
    read(blob(&manifest["config"]))["config"].take()
}

/// What a Pod finds its cluster by: three files and two variables.
fn mount_account(ns: &Namespace, name: &str, folder: &Path, env: &mut Vec<String>) -> Value {
    let kubeconfig = yaml(&fs::read_to_string(ns.cluster.account(&ns.name, name).kubeconfig).expect("a kubeconfig"));
    let (cluster, token) = (&kubeconfig["clusters"][0]["cluster"], text(&kubeconfig["users"][0]["user"]["token"]));
    let ca = fs::read_to_string(text(&cluster["certificate-authority"])).expect("the cluster's certificate");
    make_folder(folder, 0o755);
    for (file, content) in [("token", token), ("ca.crt", &ca), ("namespace", &ns.name)] {
        fs::write(folder.join(file), content).expect(file);
        fs::set_permissions(folder.join(file), fs::Permissions::from_mode(0o644)).expect(file);
    }
    let port = text(&cluster["server"]).rsplit(':').next().expect("a port");
    env.extend(["KUBERNETES_SERVICE_HOST=127.0.0.1".into(), format!("KUBERNETES_SERVICE_PORT={port}")]);
    json!({"destination": ACCOUNT_FOLDER, "source": folder, "options": ["bind", "ro"]})
}

fn make_folder(path: &Path, mode: u32) -> PathBuf {
    let made = fs::create_dir_all(path).and_then(|()| fs::set_permissions(path, fs::Permissions::from_mode(mode)));
    made.expect("make a folder");
    path.into()
}

fn runc(folder: &Path) -> Command {
    let mut command = Command::new("runc");
    command.current_dir(folder).arg("--root").arg(folder.join("state"));
    command
}

#[track_caller]
fn run(command: &mut Command) -> String {
    Output::of(command, b"").success()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn texts(list: &Value) -> impl Iterator<Item = String> {
    items(list).map(|item| text(item).into())
}
