# shellcheck shell=bash
# Starts a whole cluster in the current directory, in a mount namespace of its own, and then makes the file `ready`.
# Arguments: the node's address, the archive of the one image that it has.
set -euo pipefail
address=$1
archive=$2
dir=$PWD
export KUBECONFIG=$dir/admin.conf HOME=$dir

# Starts a program in the background, with a log that is named after it.
start() {
    "$@" >"$1.log" 2>&1 &
}

isolate_from_the_machine() {
    mkdir -p lib log cni volumes
    mount --bind lib /var/lib
    mount --bind log /var/log
    # The kubelet would set these for the whole machine.
    for setting in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops} kernel/keys/root_max{keys,bytes}; do
        cat "/proc/sys/$setting" >"${setting##*/}"
        mount --bind "${setting##*/}" "/proc/sys/$setting"
    done
    mount --make-rshared /
}

start_containerd() {
    cat >cni/lab.conflist <<END
{"cniVersion": "1.0.0", "name": "lab", "plugins": [{
    "type": "bridge", "bridge": "pods", "isGateway": true, "ipMasq": true,
    "ipam": {"type": "host-local", "subnet": "10.88.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}
}]}
END
    cat >containerd.toml <<END
version = 2
root = "$dir/containerd"
state = "/run/node"
grpc.address = "/run/node/socket"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "images.test:5000/ready:1"
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$dir/cni" }
registry.mirrors."images.test:5000".endpoint = ["http://images.test:5000"]
[plugins."io.containerd.internal.v1.opt"]
path = "$dir/opt"
END
    start containerd --config containerd.toml
}

images() {
    ctr --address /run/node/socket --namespace k8s.io images "$@"
}

import_image() {
    until images list; do sleep 0.2; done
    images import "$archive"
    images tag "$(images list --quiet | grep -m 1 lab-ready)" images.test:5000/ready:1
}

start_registry() {
    echo "{version: 0.1, storage: {filesystem: {rootdirectory: $dir/registry}}, http: {addr: ':5000'}}" >registry.yaml
    start docker-registry serve registry.yaml
}

start_api_server() {
    openssl genrsa -out accounts.key 2048
    printf '%s\n' admin-token,admin,admin,system:masters operator-token,operator,operator >tokens.csv
    # The audit log gets one line for each request of the operator.
    cat >audit.yaml <<END
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules: [{level: Metadata, users: [operator]}]
END
    start etcd --data-dir etcd --unsafe-no-fsync
    start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certificates --advertise-address "$address" \
        --token-auth-file tokens.csv --authorization-mode RBAC --service-cluster-ip-range 10.96.0.0/24 \
        --service-account-{key,signing-key}-file=accounts.key --service-account-issuer https://lab.test \
        --kubelet-preferred-address-types InternalIP --audit-policy-file audit.yaml --audit-log-path "$dir/audit.log"
    until kubectl get --raw /readyz; do sleep 0.5; done
}

start_controllers() {
    start kube-controller-manager --kubeconfig admin.conf --leader-elect=false --secure-port 0 \
        --pvclaimbinder-sync-period 1s
    start kube-scheduler --kubeconfig admin.conf --leader-elect=false --secure-port 0
    start kube-proxy --kubeconfig admin.conf --hostname-override node --masquerade-all --oom-score-adj 0 \
        --iptables-localhost-nodeports=false --conntrack-{max-per-core,tcp-timeout-established,tcp-timeout-close-wait}=0
}

start_kubelet() {
    cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: "unix:///run/node/socket"
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
enforceNodeAllocatable: []
oomScoreAdj: 0
failSwapOn: false
volumePluginDir: $dir/plugins
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
imageGCLowThresholdPercent: 99
END
    start kubelet --config kubelet.yaml --kubeconfig admin.conf --hostname-override node --node-ip "$address"
}

admit_the_operator() {
    kubectl create namespace agents
    kubectl apply --filename role.yaml
    kubectl create rolebinding operator --role orion --user operator
}

# There is no provisioner, and a volume serves only one claim, so many are made beforehand.
create_volumes() {
    for volume in $(seq 120); do
        mkdir "volumes/$volume"
        cat <<END
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: v$volume}
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  local: {path: $dir/volumes/$volume}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}}
END
    done | kubectl create --filename -
}

isolate_from_the_machine
# Services' addresses need a route, although kube-proxy rewrites them.
ip route add 10.96.0.0/24 dev wan

start_containerd
import_image &
importing=$!
start_registry
start_api_server
start_controllers
wait "$importing"
start_kubelet

admit_the_operator
create_volumes
until kubectl get serviceaccount default && kubectl wait --for condition=Ready node/node; do sleep 0.5; done
touch ready
wait
