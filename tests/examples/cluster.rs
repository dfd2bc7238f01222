//! `./dev cluster`: keeps a local control plane up until Ctrl-C.

use trimtab_tests::{Cluster, Options, repository};

fn main() {
    eprintln!("==> Starting etcd, kube-apiserver and kube-controller-manager");
    let cluster = Cluster::start(Options::default());
    println!("export KUBECONFIG={}", cluster.kubeconfig.display());
    eprintln!(
        "
The cluster is up, with Trimtab's CRDs. Pods are marked ready, but no container runs.
In another terminal, run the line above, and then:

  cd {}
  target/debug/trimtab run &
  target/debug/trimtab bundle bookshop -f tests/samples/bookshop.yaml | ./dev exec kubectl apply --server-side -f -
  ./dev exec kubectl get bundles,deployments

Ctrl-C stops the cluster and removes its data.",
        repository().display()
    );
    loop {
        std::thread::park();
    }
}
