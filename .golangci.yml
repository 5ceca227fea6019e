version: "2"

run:
  timeout: 20m
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - intrange
    - makezero
    - mirror
    - misspell
    - modernize
    - nilnesserr
    - nosprintfhostport
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    revive:
      rules:
        - name: blank-imports
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-equal
        - name: unreachable-code
        - name: var-declaration
    staticcheck:
      # ST1005: messages that clients match on keep Kubernetes' capital letters.
      checks: [all, -ST1000, -ST1005, -ST1020, -ST1021, -ST1022, -QF1008]
    usetesting:
      # A test's context has ended by the time that its clean-up runs.
      context-background: false
  exclusions:
    presets: [std-error-handling]
    rules:
      # Kubernetes still serves Endpoints and several deprecated fields, so Wherry must too.
      - linters: [staticcheck]
        text: 'SA1019: .*(Endpoints|EndpointSubset|EndpointAddress|EndpointPort|DeprecatedServiceAccount|OrphanDependents)'

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
