apiVersion: v2
name: site
description: A web server, with one each of the things that charts commonly hold
version: 1.0.0
kubeVersion: ">=1.30.0"
