# One node, as the peer has. Everything else is as in the default cluster.
services:
  init:
    environment: {WHERRY_NODES: node-1}
  gateway:
    environment: {WHERRY_NODES: node-1}
  node-2: !reset null
  node-2-agent: !reset null
  node-2-proxy: !reset null
