# Wires the pods of both nodes with CNI plugins. docs/cni.md says how to use it.
x-host-folder: &host-folder
  type: bind
  read_only: true
  bind: {create_host_path: false}

x-agent: &agent
  environment: {WHERRY_CNI_CONFIG: /etc/cni/net.d}
  volumes:
    - {<<: *host-folder, source: "${WHERRY_CNI_CONFIG:?must name a folder with a CNI configuration}", target: /etc/cni/net.d}
    - {<<: *host-folder, source: "${WHERRY_CNI_PLUGINS:-/opt/cni/bin}", target: /opt/cni/bin}
    # The agent's image has no C library, and a distribution's plugins are linked against the host's.
    - {<<: *host-folder, source: /lib, target: /lib}
    - {<<: *host-folder, source: "${WHERRY_CNI_LOADER:-/lib64}", target: /lib64}

services:
  node-1-agent: *agent
  node-2-agent: *agent
